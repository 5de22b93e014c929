"""What the rescues know about the language of an index."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import Stemmer

from qd_middleware.text.words import words


class Dictionary(Protocol):
    """A language's words, and how people misspell them."""

    def prepare(self) -> None:
        """Load the tables, so that the first search does not wait for them."""

    def is_word(self, word: str) -> bool: ...

    def is_common(self, word: str) -> bool:
        """Whether it is a word, and not usually a name."""

    def begins_a_word(self, letters: str) -> bool: ...

    def neighbours(self, typed: str) -> Collection[str]:
        """The words that are spelled or sound much like this one."""

    def typo_cost(self, typed: str, meant: str) -> float:
        """How unlikely the typo is. One wrong consonant costs about 1."""


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    """The name of its Snowball stemmer."""
    dictionary: Dictionary
    stop_words: frozenset[str]
    filler: frozenset[str] = frozenset()
    """Words that, in a long query, are about the asking and not the subject."""

    def content_words(self, text: str) -> list[str]:
        """The words that are not stop words, or all of them if none is left."""
        every = words(text)
        return [word for word in every if word not in self.stop_words] or every

    def stem(self, word: str) -> str:
        return _stem(self.name, word)


@lru_cache(maxsize=100_000)
def _stem(language: str, word: str) -> str:
    # A stemmer holds state, so threads cannot share one. Making one takes under a microsecond.
    return str(Stemmer.Stemmer(language, 0).stemWord(word))
