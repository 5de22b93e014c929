"""The languages that an index's `language` setting can name."""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import replace

from qd_middleware.text import english_words, european_words, typos, wordnet
from qd_middleware.text.frequencies import frequencies
from qd_middleware.text.language import Language
from qd_middleware.text.memo import remembered
from qd_middleware.text.words import word_set

_WORD_ZIPF, _COMMON_ZIPF = 2.5, 4.0


class _ListedDictionary:
    """All that a list of word frequencies can tell. Without a code, it knows no word."""

    def __init__(self, code: str | None) -> None:
        self._code = code

    def prepare(self) -> None:
        self.zipf("ready")

    def zipf(self, word: str) -> float:
        return frequencies(self._code).zipf(word) if self._code else 0.0

    def is_word(self, word: str) -> bool:
        return self.zipf(word) >= _WORD_ZIPF

    def is_common(self, word: str) -> bool:
        return self.zipf(word) >= _COMMON_ZIPF

    def is_noun(self, word: str) -> bool:
        return not word.isdigit()

    def is_modifier(self, word: str) -> bool:
        return False

    def other_names(self, phrase: str) -> Collection[str]:
        return ()

    def begins_a_word(self, letters: str) -> bool:
        return bool(self._beginning(letters))

    def neighbours(self, typed: str) -> Collection[str]:
        return typos.resembling(typed, self._beginning(typed[0]))

    def _beginning(self, letters: str) -> list[str]:
        common = frequencies(self._code).common if self._code else []
        return common[bisect_left(common, letters) : bisect_left(common, letters + "\uffff")]


class _EnglishDictionary:
    is_word = staticmethod(remembered(wordnet.is_word))
    other_names = staticmethod(wordnet.other_names)
    begins_a_word = staticmethod(typos.begins_a_word)
    neighbours = staticmethod(typos.dictionary_neighbours)

    def prepare(self) -> None:
        typos.prepare()
        self.other_names("ready made")
        self.zipf("ready")

    def zipf(self, word: str) -> float:
        return frequencies("en").zipf(word)

    def is_modifier(self, word: str) -> bool:
        return wordnet.commonest_part_of_speech(word) in ("a", "r")

    def is_noun(self, word: str) -> bool:
        return not word.isdigit() and wordnet.commonest_part_of_speech(word) in ("n", None)

    def is_common(self, word: str) -> bool:
        # Typos often happen to spell one of WordNet's many names of places and people.
        return word in english_words.STOP_WORDS or (
            self.is_word(word) and not wordnet.as_name(word)
        )


ENGLISH = Language(
    "english",
    "en",
    _EnglishDictionary(),
    english_words.STOP_WORDS,
    english_words.FILLER,
    english_words.PREPOSITIONS,
    english_words.NUMBERS,
    english_words.NEGATING_WORDS,
    english_words.NEGATING_PREFIXES,
)


def _european(name: str, code: str, **grammar: object) -> Language:
    numbers = european_words.NUMBERS.get(name, "").split()
    language = Language(
        name,
        code,
        _ListedDictionary(code),
        word_set(european_words.STOP_WORDS[name]),
        frozenset(),
        word_set(european_words.PREPOSITIONS[name]),
        {word: value for value, word in enumerate(numbers, 2)},
        (*ENGLISH.negating_words, *european_words.NEGATING_WORDS[name].split()),
        tuple(european_words.NEGATING_PREFIXES[name].split()),
    )
    return replace(language, **grammar)  # type: ignore[arg-type]


OTHER = replace(ENGLISH, name="other", code=None, dictionary=_ListedDictionary(None))
"""Any language with no lists, Chinese and Japanese among them. No typo is guessed in it."""

LANGUAGES = {
    language.name: language
    for language in (
        ENGLISH,
        _european("german", "de", compound_links=("", "s", "es", "n", "en")),
        _european("dutch", "nl", compound_links=("", "s", "en")),
        _european("spanish", "es", head_first=True),
        _european("french", "fr", head_first=True),
        _european("italian", "it", head_first=True),
        _european("portuguese", "pt", head_first=True),
        _european("russian", "ru"),
        OTHER,
    )
}
