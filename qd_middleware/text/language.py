"""What the rescues know about the language of an index."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import Stemmer
from rapidfuzz.distance import OSA

from qd_middleware.text.memo import remembered
from qd_middleware.text.words import words

_NEGATED_WORDS = 3
"""How far a negation reaches: "without added cane sugar"."""
_CLAUSE = re.compile(r"[^.;:!?()]{0,80}")
_LONGEST_WORD = 40
_LONG_NEGATION = 6
"""A negation with this many letters is still taken for one when it has a typo."""


class Dictionary(Protocol):
    """A language's words, and how people misspell them."""

    def prepare(self) -> None:
        """Load the tables, so that the first search does not wait for them."""

    def zipf(self, word: str) -> float:
        """The logarithm of its uses in a billion words, or 0 if it is unknown."""

    def is_word(self, word: str) -> bool: ...

    def is_common(self, word: str) -> bool:
        """Whether it is a word, and not usually a name."""

    def is_modifier(self, word: str) -> bool:
        """Whether it is most often an adjective or an adverb."""

    def is_noun(self, word: str) -> bool:
        """Whether it is most often a noun. An unknown word counts as a name."""

    def other_names(self, phrase: str) -> Collection[str]:
        """What else a noun of several words is called."""

    def begins_a_word(self, letters: str) -> bool: ...

    def neighbours(self, typed: str) -> Collection[str]:
        """The words that are spelled or sound much like this one."""


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    """The name of its Snowball stemmer, and of the engines' analyzer."""
    code: str | None
    """Its code in wordfreq. None if it has no stemmer and no frequencies."""
    dictionary: Dictionary
    stop_words: frozenset[str]
    filler: frozenset[str]
    """Words that, in a long query, are about the asking and not the subject."""
    prepositions: frozenset[str]
    """Words that end the noun phrase with which a query begins."""
    numbers: Mapping[str, float]
    negating_words: tuple[str, ...]
    negating_prefixes: tuple[str, ...]
    compound_links: tuple[str, ...] = ()
    """What may join the parts of a compound, in a language that makes compounds freely."""
    head_first: bool = False
    """Whether a noun phrase begins with its head, as "chaise pliante" does."""

    @cached_property
    def negation(self) -> re.Pattern[str]:
        """In lower case. Its group `suffix` matches a negation that follows its word."""
        return re.compile(
            rf"""\b(?:{"|".join(self.negating_words)}|w/o|free\ (?:of|from))\b | n['’]t\b
            | (?<!\S)-(?=[^\W\d]) | (?P<suffix>(?:free|frei(?:e[mnrs]?)?|vrije?)\b)""",
            re.VERBOSE,
        )

    def content_words(self, text: str) -> list[str]:
        """The words that are not stop words, or all of them if none is left."""
        every = words(text)
        return [word for word in every if word not in self.stop_words] or every

    @cached_property
    def stem(self) -> Callable[[str], str]:
        return remembered(partial(_stem, self.name)) if self.code else str

    def same_words_as(self, text: str) -> Callable[[str], bool]:
        """A test for whether a value has this text's words and no others, inflections aside."""
        stems, longest = list(map(self.stem, words(text))), 2 * len(text) + 2
        return lambda value: len(value) <= longest and list(map(self.stem, words(value))) == stems

    def negated(self, text: str) -> set[str]:
        """The words that a text negates: "sugar" in "without sugar" and in "sugar-free"."""
        text, found = text.lower(), set()
        for cue in self.negation.finditer(text):
            if cue["suffix"]:
                found.update(words(text[max(0, cue.start() - _LONGEST_WORD) : cue.start()])[-1:])
            elif clause := _CLAUSE.match(text, cue.end()):
                content = [word for word in words(clause[0]) if word not in self.stop_words]
                found.update(content[:_NEGATED_WORDS])
        return found

    def has_negation(self, text: str) -> bool:
        long = [each for each in self.negating_words if len(each) >= _LONG_NEGATION]
        mistyped = (OSA.distance(word, each) <= 1 for word in words(text) for each in long)
        return bool(self.negated(text)) or any(mistyped)

    def negates(self, word: str, other: str) -> bool:
        """True of "unsweetened" and "sweetened"."""
        return any(word == prefix + other for prefix in self.negating_prefixes)


def _stem(language: str, word: str) -> str:
    # A stemmer holds state, so threads cannot share one. Making one takes under a microsecond.
    return str(Stemmer.Stemmer(language, 0).stemWord(word))
