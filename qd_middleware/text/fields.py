"""Which fields of `_source` hold a document's text, and that text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from qd_middleware.text.memo import remembered
from qd_middleware.util.json_types import Json

LONGEST_TEXT = 20_000
"""Characters of a document that are read."""

_MOST_FIELDS = 5
_HEADING = re.compile(r"(^|[._])(title|name|headline|subject|brand)($|[._])", re.IGNORECASE)
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]{0,500}>")
_LETTERS = re.compile(r"[^\W\d_]{2}")


def detect_fields(sources: Iterable[Json]) -> tuple[str, ...]:
    """The headings and prose in a sample of documents, headings first.

    The order follows names, not lengths, so that two samples of an index give the same text and
    so the same cached vectors.
    """
    lengths: defaultdict[str, list[int]] = defaultdict(list)
    for source in sources:
        for path, value in strings(source):
            tokens = value[:LONGEST_TEXT].split()
            if count := sum(1 for token in tokens if _LETTERS.search(token)):
                lengths[path].append(count)
    headings = {path for path in lengths if _HEADING.search(path) and "." not in path}
    prose = {path for path, counts in lengths.items() if sum(counts) >= 2.5 * len(counts)}
    by_size = sorted(headings | prose or lengths, key=lambda path: -sum(lengths[path]))
    return tuple(sorted(by_size[:_MOST_FIELDS], key=lambda path: (path not in headings, path)))


def document_text(source: Json, fields: Sequence[str]) -> str:
    """The fields' values, joined. A value that the next one starts with is not repeated."""
    parts: list[str] = []
    for field in fields:
        value = source.get(field)
        if not isinstance(value, str):
            value = " ".join(text for _, text in strings(source, "", field))
        if value := value[:LONGEST_TEXT].strip():
            if parts and value.startswith(parts[-1]):
                parts.pop()
            parts.append(value)
    text = " ".join(parts)[:LONGEST_TEXT]
    # A search for one character is many times quicker than one for two.
    return _MARKUP.sub(" ", text) if "<" in text and "</" in text else text


def field_values(source: Json, fields: Sequence[str]) -> Iterator[str]:
    """The strings that these searched fields index. A multi-field indexes its parent's."""
    return (value for path, value in strings(source) if _indexes((tuple(fields), path)))


@remembered
def _indexes(fields_and_path: tuple[tuple[str, ...], str]) -> bool:
    fields, path = fields_and_path
    return any(fnmatchcase(path, field) or field.startswith(f"{path}.") for field in fields)


def strings(value: object, path: str = "", under: str = "") -> Iterator[tuple[str, str]]:
    """Each string with its dotted path; with `under`, only those at or below that path."""
    if isinstance(value, str):
        if not under or f"{path}.".startswith(f"{under}."):
            yield path, value
    elif isinstance(value, list):
        for item in value:
            yield from strings(item, path, under)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from strings(item, f"{path}.{key}" if path else key, under)
