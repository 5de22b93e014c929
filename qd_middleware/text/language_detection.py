"""Whether a search is in the kind of text that the embedder and the shipped weights know."""

from collections.abc import Sequence
from functools import lru_cache

from qd_middleware.text.wordnet import is_word
from qd_middleware.text.words import words

_ENGLISH = 0.6
_is_word = lru_cache(maxsize=50_000)(is_word)


def english_share(texts: Sequence[str]) -> float:
    """The share of the texts' opening words that an English dictionary holds."""
    opening = [word for text in texts for word in words(text[:200])[:20] if len(word) > 2]
    return sum(map(_is_word, opening)) / max(len(opening), 1)


def readable(query: str, texts: Sequence[str], english_only: bool) -> bool:
    """False for another language, or for part numbers, in the query's top hits."""
    if not any(texts) or not any(word.isalpha() for word in words(query)):
        return False
    return not english_only or english_share(texts[:10]) >= _ENGLISH
