"""The part that each word plays in a query, so that loosening drops the least important first."""

import enum
import re
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from qd_middleware.text.language import Language
from qd_middleware.text.quantities import UNITS, quantities
from qd_middleware.text.words import words

_NUMBER = re.compile(r"(\d[\d.,/]*(?:[x×][\d.,/]+)*)-?([^\W\d_]*)\.?", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"[\d.,]+")
_LONGEST_NOUN_PHRASE = 6
"""A longer query is a sentence, which no one word is the subject of."""


class Kind(enum.Enum):
    SIZE = enum.auto()
    """A number with its unit, a fraction or dimensions."""
    NUMBER = enum.auto()
    """A plain number: a size, or else a model or a version."""
    MODIFIER = enum.auto()
    """An adjective, an adverb or filler."""
    NOUN = enum.auto()
    """Any other word, whether or not the dictionary has it."""
    HEAD = enum.auto()
    """The noun that a short query asks for: "heater" in "gas water heater for camping"."""


class Token(msgspec.Struct, frozen=True):
    text: str
    kind: Kind
    places: range
    """The terms that it is made of."""


def tokens(terms: Sequence[str], language: Language) -> list[Token]:
    """The parts of a query, given what stands between its spaces. Stop words are left out."""
    found: list[Token] = []
    phrase_end, sizes = None, _sizes(terms, language)
    for place, term in enumerate(terms):
        if found and place in found[-1].places:
            continue
        kind, following = _kind_of(term, language), terms[place + 1 : place + 2]
        if not (kind or following) and words(term) and len(terms) <= _LONGEST_NOUN_PHRASE:
            kind = Kind.NOUN  # At the end, as in "garbage can", it is no stop word.
        if found and following and term.lower() in language.prepositions:
            phrase_end = phrase_end or len(found)
        elif places := sizes.get(place):
            found.append(Token(" ".join(terms[place : places.stop]), Kind.SIZE, places))
        elif kind:
            found.append(Token(term, kind, range(place, place + 1)))
    nouns = [n for n, token in enumerate(found[:phrase_end]) if token.kind is Kind.NOUN]
    if nouns and len(found) <= _LONGEST_NOUN_PHRASE:
        head = nouns[0 if language.head_first else -1]
        found[head] = replace(found[head], kind=Kind.HEAD)
    return found


def _sizes(terms: Sequence[str], language: Language) -> dict[int, range]:
    """The terms that each quantity is made of, by the first of them."""
    text = " ".join(term.replace(" ", "_") for term in terms).lower()
    found = quantities(text, language)
    spans = [(text.count(" ", 0, each.start), text.count(" ", 0, each.end)) for each in found]
    whole = [(a, b) for a, b in spans if terms[a][0].isalnum() or terms[a][0] == "."]
    return {first: range(first, last + 1) for first, last in whole}


def _kind_of(term: str, language: Language) -> Kind | None:
    parts, number = words(term), _NUMBER.fullmatch(term)
    if language.stop_words.issuperset(parts):
        return None
    if number and (not number[2] or number[2].lower() in UNITS):
        return Kind.NUMBER if _PLAIN_NUMBER.fullmatch(term) else Kind.SIZE
    modifies = parts[-1] in language.filler or language.dictionary.is_modifier(parts[-1])
    return Kind.MODIFIER if modifies else Kind.NOUN
