"""One model of how a query and the documents may write the same thing: a noisy channel.

It weighs how often the documents hold another form against how often they, and the language, hold
the one that was typed. The counts may be a vocabulary's estimates, or the cluster's own.
"""

import enum
import math

import msgspec

from qd_middleware.text.language import Language
from qd_middleware.text.typos import LETTER_COST

SURE, WORTH_SUGGESTING = 0.0, -1.5
"""The log odds above which a guess is searched for, and above which it is only suggested."""

# These were set on a shop's training queries and on generated typos.
_PSEUDO_WORDS, _PSEUDO_WORDS_EACH = 20_000, 10
"""The language counts as a text of this many words, and this many more for each document."""
_COMMONEST = 4.5
"""A Zipf value. Words that are commoner in prose are no commoner in queries."""
_UNLISTED, _PER_LETTER, _LONG_WORD = 1.2, 0.17, 12
"""The Zipf value of an unlisted word. A longer one is less likely to be near another by chance."""
_CAPITALISED = 0.5
"""Added to the Zipf value, because the word may be a name."""
_REAL_WORD = 2.0
_TYPO, _ANY_TYPO = 6.0, 1.0
"""The weight of a typo's cost, and the price of there being one at all."""
_GROSS, _OUT_OF_PLACE = 1.5, 2.0
"""The prices of a gross typo, which a listed word pays twice, and of suiting no neighbour."""
_UNPAIRED = 0.03
"""What a document with the word counts for, beside one in which it is next to its neighbour."""
_SHARED_TYPO, _FEW, _RARER = 0.02, 5, 1.5
"""What a few documents with a word count for, if a word like it is commoner there and in use."""
_STOP_WORD_SHARE = 0.02
"""Every document holds a stop word, which is no evidence for it. It counts as this common."""
_UNSEEN_FORM, _CHANCE_STEM = 0.01, 3.0


class Change(enum.Enum):
    NOTATION = enum.auto()
    """Accents, apostrophes, units, spaces, and the separators of an identifier."""
    INFLECTION = enum.auto()
    PARTS = enum.auto()
    """The parts of a compound or of a dotted name, in any order."""
    TYPO = enum.auto()
    RULE = enum.auto()
    """The operator's own."""


_PRICES = {Change.NOTATION: -0.7, Change.INFLECTION: 1.0, Change.PARTS: 1.5, Change.RULE: -100}
"""In log odds. Another notation is worth adding if it has half as many documents again."""


class Support(msgspec.Struct, frozen=True, gc=False):
    documents: float
    paired: float = 0
    """The documents in which it stands beside the word before or after it in the query."""

    @property
    def weight(self) -> float:
        return self.paired + _UNPAIRED * self.documents


class Guess(msgspec.Struct, frozen=True, gc=False):
    start: int
    end: int
    typed: str
    text: str
    """Both are in lower case."""
    change: Change
    as_typed: Support
    support: Support
    cost: float = 0.0
    """That of the typo, if it has one."""
    before: str | None = None
    after: str | None = None
    capitalised: bool = False
    in_a_sentence: bool = False

    @property
    def is_phrase(self) -> bool:
        return self.change is not Change.PARTS and not self.text.isalpha()

    def log_odds(self, size: int, language: Language) -> float:
        """That this was meant, against the span being right as typed."""
        if not self.support.documents:
            return -math.inf
        expected = self._expected(size, language)
        if self.change is not Change.TYPO:
            typed = self.as_typed.documents + min(expected, _UNSEEN_FORM)
            return math.log(self.support.documents / typed) - self._price(language)
        return self._typo_odds(size, language, expected)

    def _price(self, language: Language) -> float:
        """A typo often happens to have the stem of some other word."""
        by_chance = self.change is Change.INFLECTION and not language.dictionary.zipf(self.typed)
        return _PRICES[self.change] + _CHANCE_STEM * by_chance

    def _expected(self, size: int, language: Language) -> float:
        """How many documents would hold the typed word, were it as common as in the language."""
        unlisted = _UNLISTED - _PER_LETTER * min(len(self.typed), _LONG_WORD)
        zipf = min(language.dictionary.zipf(self.typed) or unlisted, _COMMONEST)
        zipf += _CAPITALISED * self.capitalised
        return (_PSEUDO_WORDS + _PSEUDO_WORDS_EACH * size) * math.pow(10, zipf - 9)

    def _typo_odds(self, size: int, language: Language, expected: float) -> float:
        zipf, typed, meant = language.dictionary.zipf, self.as_typed, self.support
        real = is_real_word(self.typed, language)
        if language.negates(self.typed, self.text) or language.negates(self.text, self.typed):
            return -math.inf
        if typed == meant and language.stem(self.typed) == language.stem(self.text):
            return -math.inf
        if real and (not meant.paired or self.cost > 1):
            return -math.inf
        if self.text in language.stop_words:
            if not (self.before or self.after):
                return -math.inf
            meant = Support(_STOP_WORD_SHARE * size)
        few = typed.documents <= _FEW and typed.documents < meant.documents
        shared = few and not real and zipf(self.text) > zipf(self.typed) + _RARER
        trust = _SHARED_TYPO if shared else 1
        odds = math.log(meant.weight / (trust * typed.weight + _UNPAIRED * expected))
        # A sentence has pairs by chance and words that no list holds, and loses little by one typo.
        if self.in_a_sentence and (real or not (meant.paired or zipf(self.typed))):
            odds -= _OUT_OF_PLACE
        if not zipf(self.typed):
            odds -= _GROSS * (self.cost > 1 and not meant.paired)
        else:  # It may be a name or an abbreviation.
            odds -= 2 * _GROSS * (self.cost > 1)
            odds -= _OUT_OF_PLACE * bool((self.before or self.after) and not meant.paired)
        return odds - _TYPO * self.cost - _ANY_TYPO


def could_displace(typed: Support, meant: Support, letters: int) -> bool:
    """Whether the cheapest typo of so many letters could be suggested for a well-known word."""
    price = _TYPO * LETTER_COST * letters + _ANY_TYPO
    return meant.weight > typed.weight * math.exp(price + WORTH_SUGGESTING)


def is_real_word(word: str, language: Language) -> bool:
    """Such a word is changed only by one typo, and only to one that suits its neighbours."""
    return language.dictionary.zipf(word) >= _REAL_WORD and language.dictionary.is_word(word)
