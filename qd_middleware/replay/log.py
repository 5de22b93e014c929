"""Detecting a log's format, and reading it a line at a time."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from qd_middleware.datasets.qrels import read_qrels
from qd_middleware.replay import access_log, slowlog
from qd_middleware.replay.entries import (
    BadLine,
    Entry,
    LoggedSearch,
    Skipped,
    json_object,
    text_search,
)
from qd_middleware.replay.json_logs import record_entries
from qd_middleware.replay.query_lists import QUERY_NAMES, table_entries
from qd_middleware.util.text_files import Lines, joined, parse_json, peek, read_lines

_SAMPLE_LINES = 50
# Docker Compose and syslog put a name or a time before each line, so a match may start this late.
_MAX_PREFIX_LENGTH = 400
_MAX_REQUEST_LINE = 10_000
_MAX_OTHER_TEXTS = 100_000

_Entries = Iterator[Entry | slowlog.SlowLogLine]


def read_log(*paths: Path, column: str | None = None) -> Iterator[Entry]:
    """The searches, clicks and unusable lines of one or more files, in any of the formats."""
    return slowlog.merge_lines(chain.from_iterable(_read_file(path, column) for path in paths))


def query_texts(path: Path, index: str | None = None) -> Iterator[str]:
    """The text of each search in a list, a table or a log, repeats included.

    If the log names `index`, the searches that it says went to other indices are left out.
    """
    others: list[str] = []
    named = False
    for entry in read_log(path):
        if not isinstance(entry, LoggedSearch) or not entry.text:
            continue
        if index is None or entry.index is None:
            yield entry.text
        elif index in entry.index.split(","):
            named = True
            yield entry.text
        elif not named and len(others) < _MAX_OTHER_TEXTS:
            others.append(entry.text)
    # If no search named `index`, it may be an alias, which slow logs never name. Use them all.
    yield from () if named else others


def _read_file(path: Path, column: str | None) -> _Entries:
    first, lines = peek(read_lines(path, lenient=True))
    head = list(islice(lines, _SAMPLE_LINES))
    lines = chain(head, lines)
    names = (column,) if column else QUERY_NAMES
    if _is_one_document(first, head):
        return _document(path, parse_json(joined(lines), str(path)), names)
    texts = [line for _, line in head if line.strip()]
    objects = sum(1 for line in texts if _object_in(line))
    if (objects and 2 * objects >= len(texts)) or any(map(_is_log_line, texts)):
        return _by_line(path, lines, names)
    return table_entries(path, lines, column)


def _is_one_document(first: str, head: list[tuple[int, str]]) -> bool:
    """Whether the file is one JSON value: an array, a search's reply or a `_rank_eval` body."""
    if first in ("{", "[", "[{") or first.startswith(('["', '[{"')):
        return True
    alone = sum(1 for _, line in head if line.strip()) == 1
    return alone and first.startswith("{") and ('"requests"' in first or '"hits"' in first)


def _object_in(line: str) -> str | None:
    text = line.strip()
    if not text.startswith("{"):
        text = text.partition("| ")[2].strip()
    return text if text.startswith("{") and '"' in text[:20] else None


def _is_log_line(line: str) -> bool:
    server_line = slowlog.SERVER_LINE.search(line, 0, _MAX_PREFIX_LENGTH)
    return bool(server_line or access_log.ACCESS_LINE.search(line, 0, _MAX_REQUEST_LINE))


def _by_line(path: Path, lines: Lines, names: Sequence[str]) -> _Entries:
    for number, line in lines:
        try:
            yield from _line_entries(f"{path}:{number}", line, names)
        except BadLine as bad:
            yield Skipped(f"{path}:{number}", str(bad))


def _line_entries(
    place: str, line: str, names: Sequence[str]
) -> Sequence[Entry | slowlog.SlowLogLine]:
    if not line.strip():
        return []
    if not line.lstrip().startswith("{"):
        if prefix := slowlog.SERVER_LINE.search(line, 0, _MAX_PREFIX_LENGTH):
            return [slowlog.parse_plain(place, line, prefix)]
        if start := access_log.ACCESS_LINE.search(line, 0, _MAX_REQUEST_LINE):
            return access_log.access_searches(place, line, start)
    if not (text := _object_in(line)):
        raise BadLine("not in the log's format")
    record = json_object(text)
    if isinstance(inner := record.get("log"), str) and "stream" in record:  # Docker's own files.
        return _line_entries(place, inner, names)
    return record_entries(place, record, names)


def _document(path: Path, document: object, names: Sequence[str]) -> _Entries:
    items: list[object]
    match document:
        case {"requests": list()}:
            items = list(read_qrels(path).requests.values())
        case {"hits": {"hits": list(items)}} | list(items):
            pass
        case _:
            items = [document]
    for number, item in enumerate(items, 1):
        place = f"{path}: item {number}"
        try:
            if isinstance(item, dict):
                yield from record_entries(place, item, names)
            else:
                yield text_search(place, item)
        except BadLine as bad:
            yield Skipped(place, str(bad))
