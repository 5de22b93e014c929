"""Whether a search is in the kind of text that the embedder and the ranking model know."""

from collections.abc import Sequence

from qd_middleware.text.language import Language
from qd_middleware.text.words import words

_LEAST_SHARE = 0.6
"""Of dictionary words. Prose with names and jargon has more, and another language far fewer."""
_DOCUMENTS, _WORDS_EACH, _CHARACTERS_EACH = 10, 20, 200


def dictionary_share(texts: Sequence[str], language: Language) -> float:
    """The share of the texts' opening words that the language's dictionary holds."""
    openings = (words(text[:_CHARACTERS_EACH])[:_WORDS_EACH] for text in texts)
    sample = [word for opening in openings for word in opening if len(word) > 2]
    return sum(map(language.dictionary.is_word, sample)) / max(len(sample), 1)


def readable(query: str, texts: Sequence[str], language: Language | None) -> bool:
    """False for part numbers, and for hits that are not in `language`, if one is given."""
    if not any(texts) or not any(word.isalpha() for word in words(query)):
        return False
    return language is None or dictionary_share(texts[:_DOCUMENTS], language) >= _LEAST_SHARE
