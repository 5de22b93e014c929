"""Segmenting English words into morphemes, by affix rules checked against WordNet.

As in CELEX, which the 2005 paper used, only derivation and compounding count: "cats" is one
morpheme, and "additionally" is four.
"""

from collections.abc import Iterator

from qd_middleware.text import wordnet
from qd_middleware.text.affixes import (
    COMBINING_FORMS,
    LATIN_VERBS,
    PREFIXES,
    SUFFIXES,
    SUFFIXES_OF_BOUND_BASES,
    Suffix,
)
from qd_middleware.text.english_words import STOP_WORDS
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.memo import remembered

_MIN_BASE = 3  # Shorter strings match dictionary words by chance.
_MIN_BOUND_BASE = 5  # A base that is not a word has only its length as evidence.
_MAX_WORD_LENGTH = 40

Morphemes = tuple[str, ...]


def morphemes(word: str) -> Morphemes:
    """The word's morphemes, each in its dictionary spelling: "happiness" is happy + ness."""
    word = word.lower()
    if word in STOP_WORDS or not word.isalpha() or len(word) > _MAX_WORD_LENGTH:
        return (word,)
    return _segment(_lemma(word))


def is_suffixed(word: str) -> bool:
    """Whether the lemma ends in a reliable suffix. As in the paper, the rest need not be a word."""
    lemma = _lemma(word.lower())
    return lemma not in STOP_WORDS and any(
        suffix.reliable and len(lemma.removesuffix(suffix.text)) in range(_MIN_BASE, len(lemma))
        for suffix in SUFFIXES
    )


def _lemma(word: str) -> str:
    forms = wordnet.base_forms(word)
    bases = [base for part, base in forms if base != word and len(base) >= _MIN_BASE]
    if word.endswith(("er", "est")) and word in wordnet.vocabulary():
        return word
    if not forms and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        return word[:-1]
    # An -ing form is reduced again: "weddings" gives "wedding", which gives "wed".
    base = max(bases, key=len, default=word)
    return _lemma(base) if base.endswith("ing") and len(base) < len(word) else base


@remembered
def _segment(word: str) -> Morphemes:
    if word in LATIN_VERBS:
        return LATIN_VERBS[word]
    analyses = [*_with_suffix(word), *_with_prefix(word)] or [*_as_compound(word)]
    return max(analyses, key=len, default=_with_bound_base(word))


def _with_suffix(word: str) -> Iterator[Morphemes]:
    for suffix in SUFFIXES:
        if word.endswith(suffix.text):
            for base in _bases(word.removesuffix(suffix.text), suffix):
                fits = wordnet.parts_of_speech(base) & set(suffix.attaches_to)
                if fits and _are_related(word, base, suffix.reliable):
                    yield (*_segment(base), suffix.text)
                    return


def _bases(rest: str, suffix: Suffix) -> Iterator[str]:
    """How the base may have been spelled before the suffix was added."""
    if len(rest) < _MIN_BASE:
        return
    endings = [*suffix.replaces, *(["e"] if suffix.text[0] in "aeiouy" else []), ""]
    bases = [rest + ending for ending in endings]
    if rest.endswith("i"):
        bases.append(rest[:-1] + "y")
    if rest[-1] == rest[-2]:
        bases.append(rest[:-1])
    # A base must be shorter than its word, or the recursion might never end.
    yield from (base for base in bases if len(base) < len(rest + suffix.text))


def _with_prefix(word: str) -> Iterator[Morphemes]:
    for prefix, reliable in PREFIXES.items():
        base = word.removeprefix(prefix)
        is_base = base != word and len(base) >= _MIN_BASE and base in wordnet.vocabulary()
        if is_base and _are_related(word, base, reliable):
            yield (prefix, *_segment(base))


def _as_compound(word: str) -> Iterator[Morphemes]:
    for at in range(_MIN_BASE, len(word) - _MIN_BASE + 1):
        parts = word[:at], word[at:]
        if all(part in COMBINING_FORMS or part in wordnet.vocabulary() for part in parts):
            plain = min(map(len, parts)) > _MIN_BASE and not wordnet.as_name(word)
            if any(part in COMBINING_FORMS or _are_related(word, part, plain) for part in parts):
                yield (*_segment(parts[0]), *_segment(parts[1]))


def _with_bound_base(word: str) -> Morphemes:
    """Split a suffix from a base that is not a word, such as the "quant" of "quantify"."""
    for suffix in SUFFIXES_OF_BOUND_BASES:
        base = word.removesuffix(suffix)
        if base != word and len(base) >= _MIN_BOUND_BASE and not wordnet.as_name(word):
            return (base, suffix)
    return (word,)


def _are_related(word: str, base: str, reliable: bool) -> bool:
    """Whether `word` derives from `base`. A doubtful pair, like corner and corn, needs WordNet."""
    if ENGLISH.stem(base) in wordnet.kin(word) or ENGLISH.stem(base) == ENGLISH.stem(word):
        return True
    return reliable and len(base) > _MIN_BASE and not wordnet.as_name(base)
