"""How people misspell words: by a slip of the finger or by ear.

The sounds are those of English. Other alphabets are transliterated first.
"""

import re
import string
from bisect import bisect_left
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from itertools import pairwise

from anyascii import anyascii
from rapidfuzz import process
from rapidfuzz.distance import OSA

from qd_middleware.text import wordnet
from qd_middleware.text.english_words import STOP_WORDS
from qd_middleware.text.memo import remembered

# Applied in order. They run on one word or on many, a line each.
_SOUNDS = tuple(
    (re.compile(spelling, re.M), sound)
    for spelling, sound in (
        (r"^[kgp]n|gn(?=e?[sd]?$|ing|er|ment)", "n"),
        (r"^wr|rh", "r"),
        (r"^ps", "s"),
        (r"wh", "w"),
        (r"ph", "f"),
        (r"\Bgh", ""),
        (r"m[bn]$", "m"),
        (r"\B(?:ss|[tsc])i(?=[aou])|t?[cs]h", "S"),
        (r"th", "T"),
        (r"x", "ks"),
        (r"s?c(?=[eiy])|z", "s"),
        (r"d?g(?=[eiy])", "j"),
        (r"[cq]", "k"),
        (r"\Be(?=[sd]?$|ly$|ments?$)", ""),
        (r"[aeiouy]+(?:w(?![aeiouy]))?", "a"),
        (r"w", "v"),
        (r"(.)\1+", r"\1"),
    )
)
_SOUND_ALIKE_INITIALS = ("aeiou", "cksq", "fp", "gj", "nk", "rw", "sp", "zx")
_ENDINGS = ("s", "es", "ed", "ing", "er", "est")
# The costs of an edit to the letters, to the sounds and to the consonants. They add up to 1.
LETTER_COST, _SOUND, _CONSONANT = 0.4, 0.25, 0.35
_MISSED_OR_SWAPPED = 0.65  # The most that the two commonest typos cost.
_NEXT_KEY = 0.75
_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm", "йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю")
_ADJACENT = {pair for row in _ROWS for keys in (row, row[::-1]) for pair in pairwise(keys)}
_WRONG_INITIAL = 0.35  # Added to the cost, because people seldom mistype a word's first sound.


def _sounds(text: str) -> str:
    for spelling, sound in _SOUNDS:
        text = spelling.sub(sound, text)
    return text


@remembered
def sound(word: str) -> str:
    return _sounds(anyascii(word).lower())


def typo_cost(typed: str, meant: str) -> float:
    """About 1 for a wrong consonant, and under half of that for a letter that sounds the same."""
    letters = OSA.distance(typed, meant)
    heard, said = sound(typed), sound(meant)
    consonants = OSA.distance(heard.replace("a", ""), said.replace("a", ""))
    cost = LETTER_COST * letters + _SOUND * OSA.distance(heard, said) + _CONSONANT * consonants
    if letters == 1:
        # One key can change several sounds, and still counts as one typo.
        missed_or_swapped = len(typed) < len(meant) or sorted(typed) == sorted(meant)
        slipped = len(typed) == len(meant) and not _ADJACENT.isdisjoint(
            zip(typed, meant, strict=True)
        )
        cost = min(cost, _MISSED_OR_SWAPPED if missed_or_swapped else _NEXT_KEY if slipped else 1.0)
    return cost + _WRONG_INITIAL * (typed[0] != meant[0] and heard[:1] != said[:1])


def resembling(typed: str, known: Collection[str], edits: int = 0, most: int = 12) -> list[str]:
    """The known words that are spelled most like this one."""
    edits = edits or 1 + len(typed) // 3
    found = process.extract(typed, known, scorer=OSA.distance, score_cutoff=edits, limit=most)
    return [word for word, _, _ in found]


@remembered
def dictionary_neighbours(typed: str) -> frozenset[str]:
    """Dictionary words and their inflections that are spelled or sound much like this one."""
    found = set(resembling(typed, _FUNCTION_WORDS))
    initials = {typed[0]}.union(*(each for each in _SOUND_ALIKE_INITIALS if typed[0] in each))
    endings = [each for each in _ENDINGS if typed.endswith(each) and len(typed) > len(each) + 2]
    for ending in ("", *endings):
        base = typed.removesuffix(ending)
        for initial in initials:
            alike = _sounding_like(base, initial, edits=0)
            if initial == typed[0]:
                alike += _sounding_like(base, initial, edits=1)
                alike += resembling(base, _lemmas(initial)[0])
            found.update(form for lemma in alike for form in _inflected(lemma, ending))
    return frozenset(found)


def begins_a_word(letters: str) -> bool:
    """Whether a dictionary word, or an inflection of one, could go on from here."""
    lemmas = _vocabulary()
    place = bisect_left(lemmas, letters)
    return (place < len(lemmas) and lemmas[place].startswith(letters)) or any(
        wordnet.is_word(letters + rest) for rest in ("", "s", "d", "g", "ng", "es", "t")
    )


def prepare() -> None:
    """Build the tables now, which would cost the first misspelled search its deadline."""
    wordnet.is_word("ready")
    wordnet.as_name("ready")
    for initial in string.ascii_lowercase:
        _lemmas(initial)


def _sounding_like(typed: str, initial: str, edits: int) -> list[str]:
    lemmas, sounds = _lemmas(initial)
    near = process.extract(
        sound(typed), sounds, scorer=OSA.distance, score_cutoff=edits, limit=None
    )
    return resembling(typed, [lemmas[place] for _, _, place in near], edits=len(typed))


def _inflected(lemma: str, ending: str) -> Iterator[str]:
    if not ending:
        yield lemma
        return
    bases = (lemma, lemma.removesuffix("e"), lemma + lemma[-1], re.sub("y$", "i", lemma))
    forms = [base + ending for base in bases] + [bases[-1] + "es"] * (ending == "s")
    yield from filter(wordnet.is_word, forms)


_FUNCTION_WORDS = sorted(STOP_WORDS)


@cache
def _vocabulary() -> list[str]:
    return list(wordnet.vocabulary())


@lru_cache(maxsize=64)
def _lemmas(initial: str) -> tuple[list[str], list[str]]:
    """The dictionary's words under one letter, and their sounds."""
    every = _vocabulary()
    span = every[bisect_left(every, initial) : bisect_left(every, chr(ord(initial) + 1))]
    lemmas = [lemma for lemma in span if lemma.isalpha()]
    return lemmas, _sounds("\n".join(lemmas)).split("\n") if lemmas else []
