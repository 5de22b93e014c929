"""Which fields a search box searches. A clause on any other field is a condition.

A role that may only search cannot read the mapping, so this goes by names and by a sample of
values. A field that neither shows to be a heading or prose is left out.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from statistics import fmean

import msgspec

from qd_middleware.text.fields import strings
from qd_middleware.text.language import Language
from qd_middleware.text.memo import remembered
from qd_middleware.text.words import word_set, words
from qd_middleware.util.json_types import Json

_HEADINGS = word_set("title headline heading subject question titel titre titulo titolo")
_PROSE = word_set("abstract answer body content contents description excerpt message summary text")
_GOODS = word_set("product item article")
_QUALIFIERS = _GOODS | word_set("""
    all attachment chunk comment comments doc document full html long main meta page passage post
    review reviews search section short
    analysed analyzed autocomplete delimiter edge folded gram joined ngram plain prefix shingle
    shingles standard start std stem stemmed suggest typeahead word
    ar da de en es fi fr it ja ko nl no pl pt ru sv tr zh english french german russian spanish
""")
"""Words that leave a heading or prose what it is: its owner, its analysis or its language."""
_VALUES = word_set("""
    account acl address assignee author brand category categories city client code company country
    currency customer email exact group groups id ids isbn keyword kind lang language level locale
    name org organisation organization owner path patient phone raw region role roles routing site
    sku slug sort state status street tag tags tenant type url user username uuid vendor visibility
    embedding elser semantic vector
""")
"""Words in the names of fields that hold a value to look up, or a vector."""
_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_COMPLETES = re.compile(r"autocomplete|edge|prefix|typeahead|_start$|\._\dgram$", re.I)

_PHRASE_WORDS, _SENTENCE_WORDS = 4, 7
"""Values this long are prose: a phrase if mostly in lower case, and a sentence in any case."""
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{2}")
"""About one word of Thai, Japanese or Chinese."""
_CHARACTERS_READ = 500


class SearchFields(msgspec.Struct, frozen=True, cache_hash=True):
    names: tuple[str, ...] = ()
    """Names and patterns. A field's multi-fields go with it, except those such as `.keyword`."""
    only_these: bool = False
    """False if a field also counts when its name is that of a heading or of prose."""

    def __contains__(self, field: str) -> bool:
        return _is_search_field((self, field.partition("^")[0]))


BY_NAME = SearchFields()


@remembered
def _is_search_field(pair: tuple[SearchFields, str]) -> bool:
    fields, field = pair
    if field in ("*", "_all") or any(fnmatchcase(field, name) for name in fields.names):
        return True
    for name in ("*", *fields.names):
        if field.startswith(f"{name}.") and not _holds_values(field.removeprefix(name)):
            return True
    usual = () if fields.only_these else (*_HEADINGS, *_PROSE)
    if "*" in field and any(fnmatchcase(name, field) for name in (*fields.names, *usual)):
        return True
    return not fields.only_these and _is_named_as_text(field)


def may_be_detected(field: str) -> bool:
    """Whether a sample of documents could show that this is a search field."""
    return not _holds_values(field.removeprefix("name"))


def detect_search_fields(sources: Iterable[Json], language: Language) -> tuple[str, ...]:
    """The headings and prose in a sample of documents."""
    values: defaultdict[str, list[str]] = defaultdict(list)
    for source in sources:
        for path, value in strings(source):
            if value.strip():
                values[path].append(value[:_CHARACTERS_READ])
    found = [
        path
        for path, texts in values.items()
        if _is_named_as_text(path) or (not _holds_values(path) and _are_prose(texts))
    ]
    # `name` is the heading where there is no other, unless it holds the names of people.
    headed = any(not _HEADINGS.isdisjoint(_parts(path)) for path in found)
    if "name" in values and not headed and _name_things(values["name"], language):
        found.append("name")
    return tuple(sorted(found))


@remembered
def completes(field: str) -> bool:
    """True for fields that are indexed to match the beginnings of words."""
    return _COMPLETES.search(field) is not None


def _parts(field: str) -> set[str]:
    return {part.lower() for part in _PARTS.findall(field)}


def _is_named_as_text(field: str) -> bool:
    parts = _parts(field)
    telling = _HEADINGS | _PROSE | ({"name"} if parts & _GOODS else set())
    return bool(parts & telling) and parts <= telling | _QUALIFIERS


def _holds_values(field: str) -> bool:
    parts = _parts(field)
    # The last word says what a field holds: `customer_notes` are notes.
    last = {part.lower() for part in _PARTS.findall(field)[-1:]}
    return bool(last & _VALUES) or (bool(parts & _VALUES) and last <= _QUALIFIERS | {"text"})


def _are_prose(texts: Sequence[str]) -> bool:
    split = [_UNSPACED.sub(" x ", text).split() for text in texts]
    length = fmean(map(len, split))
    lower = fmean(word.islower() for each in split for word in each)
    return length >= _SENTENCE_WORDS or (length >= _PHRASE_WORDS and lower > 1 / 2)


def _name_things(names: Sequence[str], language: Language) -> bool:
    every = [word for name in names for word in words(name)]
    common = sum(map(language.dictionary.is_common, every))
    return len(every) >= _PHRASE_WORDS * len(names) or common > len(every) / 2
