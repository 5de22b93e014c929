"""The languages that an index's `language` setting can name."""

from functools import lru_cache

from qd_middleware.text import english_words, typos, wordnet
from qd_middleware.text.language import Language


class _EnglishDictionary:
    prepare = staticmethod(typos.prepare)
    is_word = staticmethod(lru_cache(maxsize=50_000)(wordnet.is_word))
    begins_a_word = staticmethod(typos.begins_a_word)
    neighbours = staticmethod(typos.dictionary_neighbours)
    typo_cost = staticmethod(typos.typo_cost)

    def is_modifier(self, word: str) -> bool:
        return wordnet.commonest_part_of_speech(word) in ("a", "r")

    def is_common(self, word: str) -> bool:
        # Typos often happen to spell one of WordNet's many names of places and people.
        return word in english_words.STOP_WORDS or (
            self.is_word(word) and not wordnet.as_name(word)
        )


ENGLISH = Language(
    "english",
    _EnglishDictionary(),
    english_words.STOP_WORDS,
    english_words.FILLER,
    english_words.PREPOSITIONS,
    english_words.UNITS,
    english_words.NEGATION,
    english_words.NEGATING_WORDS,
    english_words.NEGATING_PREFIXES,
)

LANGUAGES = {language.name: language for language in (ENGLISH,)}
