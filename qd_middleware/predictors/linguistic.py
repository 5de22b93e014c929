"""The linguistic features of Mothe and Tanguy (2005), table 1. They need the text alone."""

import re
from collections.abc import Callable
from statistics import fmean

from qd_middleware.text import morphology, wordnet
from qd_middleware.text.english_words import STOP_WORDS
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.parsing import Token, depth, link_span, parse

DESCRIPTIONS = {
    "nbwords": "words",
    "length": "characters per word",
    "morph": "morphemes per word",
    "suffix": "share of suffixed words",
    "pn": "share of proper nouns",
    "acro": "share of acronyms",
    "num": "share of numerals",
    "unknown": "share of unknown words",
    "conj": "share of conjunctions",
    "prep": "share of prepositions",
    "pp": "share of personal pronouns",
    "syntdepth": "depth of the syntactic tree",
    "syntdist": "mean span of a syntactic link",
    "synsets": "senses per word",
}
FEATURES: tuple[str, ...] = tuple(DESCRIPTIONS)

_ACRONYM = re.compile(r"(?:[A-Z][.&]?){2,}s?")
_CLOSED_CLASSES = {"ADP", "AUX", "CCONJ", "DET", "PART", "PRON", "SCONJ"}


def _is_acronym(token: Token) -> bool:
    return bool(_ACRONYM.fullmatch(token.text))


def _is_numeral(token: Token) -> bool:
    return token.pos == "NUM" or any(map(str.isdigit, token.text))


def _is_proper_noun(token: Token) -> bool:
    """Decide by both the tagger and capital letters, as the paper does."""
    if _is_acronym(token) or _is_numeral(token) or token.pos in _CLOSED_CLASSES:
        return False
    if token.text[0].isupper():
        return token.pos == "PROPN" or not token.opens_sentence or _is_known_name(token)
    # The tagger calls most words that it has never seen proper nouns.
    return token.pos == "PROPN" and _is_known_name(token)


def _is_known_name(token: Token) -> bool:
    return wordnet.as_name(token.text) is not None


def _is_unknown(token: Token) -> bool:
    known = token.pos in _CLOSED_CLASSES or wordnet.is_word(token.text)
    return token.text.isalpha() and not (known or _is_proper_noun(token) or _is_acronym(token))


def _polysemy(token: Token) -> int:
    """Count a word's senses. A function word has one: WordNet's "in" is the inch or indium."""
    if token.pos in _CLOSED_CLASSES and token.text.lower() in STOP_WORDS:
        return 1
    return wordnet.senses(token.text) or 1


# Each of these features is computed for a word, then averaged over the words.
_PER_WORD: dict[str, Callable[[Token], float]] = {
    "length": lambda token: len(token.text),
    "morph": lambda token: len(morphology.morphemes(token.text)),
    "suffix": lambda token: morphology.is_suffixed(token.text),
    "pn": _is_proper_noun,
    "acro": _is_acronym,
    "num": _is_numeral,
    "unknown": _is_unknown,
    "conj": lambda token: token.pos in ("CCONJ", "SCONJ") and token.tag in ("CC", "IN"),
    "prep": lambda token: token.pos == "ADP" and token.tag != "RP",
    "pp": lambda token: token.tag in ("PRP", "PRP$"),
}


def analyze(text: str) -> dict[str, float]:
    """The fourteen features, by the paper's names in lower case. All are 0 if there is no word."""
    tokens = parse(text)
    words = [token for token in tokens if token.tag != "POS"]
    if not words:
        return dict.fromkeys(FEATURES, 0.0)
    heads = [token.head for token in tokens]
    return {
        "nbwords": float(len(words)),
        **{name: fmean(map(value, words)) for name, value in _PER_WORD.items()},
        "syntdepth": float(depth(heads)),
        "syntdist": link_span(heads),
        "synsets": fmean(map(_polysemy, words)),
    }


def synonym_counts(text: str) -> dict[str, float]:
    """Compute the SynSet of Mothe, Laporte and Chifu (2019): synonyms per word, not senses."""
    counts = [len(wordnet.synonyms(word)) for word in ENGLISH.content_words(text)] or [0]
    return {"synset_max": float(max(counts)), "synset_mean": fmean(counts)}
