"""Slow logs, which write a line for each shard and phase of a search."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from qd_middleware.replay.entries import (
    MAX_BODY_LENGTH,
    NOT_A_SEARCH,
    BadLine,
    Entry,
    LoggedSearch,
    body_search,
    json_object,
)
from qd_middleware.util.json_types import Json

SERVER_LINE = re.compile(r"\[(\d{4}-\d\d-\d\d[T ][\d:,.+Z-]+)\]\[[A-Z]+ *\]\[([\w.]+) *\]")

_SHARD = re.compile(r"\[([^\[\]\s]+)\]\[(\d+)\]")
_FIELD = re.compile(r"\b(took_millis|search_type|total_shards|indices|id)\[\[?([^\[\]]*)\]")
_MAX_GAP_SECONDS = 2.0  # Lines that are further apart in time belong to different searches.
_MAX_BUFFERED_CHARACTERS = 4_000_000
_MAX_OPEN_REPEATS = 100
_GROUP_OVERHEAD = 500  # An estimate of a group's size in bytes, apart from its body.


@dataclass(frozen=True, slots=True)
class SlowLogLine:
    """One line of a slow log."""

    search: LoggedSearch
    identity: str
    """The request's `X-Opaque-Id` and body, which all the lines of one search share."""
    phase: str
    """Either "query" or "fetch", or "request" in OpenSearch's request-level log."""
    shard: str
    shards: int
    began: float
    ended: float


def parse_plain(place: str, line: str, prefix: re.Match[str]) -> SlowLogLine:
    return _from_message(place, line[prefix.end() :], prefix[1], prefix[2])


def is_json_line(record: Json) -> bool:
    kind = f"{record.get('type')} {record.get('component')} {record.get('event.dataset')}"
    return "slowlog" in kind or "elasticsearch.slowlog.source" in record


def parse_json(place: str, record: Json) -> SlowLogLine:
    fields = {name.removeprefix("elasticsearch.slowlog."): value for name, value in record.items()}
    time = str(fields.get("timestamp") or fields.get("@timestamp"))
    logger = str(fields.get("component") or fields.get("log.logger"))
    message = str(fields.get("message"))
    if "source[" in message:
        return _from_message(place, message, time, logger)
    if not isinstance(source := fields.get("source"), str):
        raise BadLine("the search's body was not logged")
    if source.startswith('{\\"'):  # Elasticsearch 8 escapes it twice.
        source = json_object(f'{{"once": "{source}"}}')["once"]
    return _line(place, source, message, time, logger, fields)


def _from_message(place: str, message: str, time: str, logger: str) -> SlowLogLine:
    head, found, rest = message.partition("source[")
    if not found:
        raise BadLine(NOT_A_SEARCH)
    try:
        # The user's text may hold brackets, so only a JSON parser can tell where the body ends.
        end = json.JSONDecoder().raw_decode(rest[:MAX_BODY_LENGTH])[1]
    except (ValueError, RecursionError):
        raise BadLine("JSON is cut short or broken") from None
    return _line(place, rest[:end], head, time, logger, dict(_FIELD.findall(head + rest[end:])))


def _line(place: str, source: str, head: str, time: str, logger: str, fields: Json) -> SlowLogLine:
    if "search_type" not in fields:  # This is the indexing slow log; its source is a document.
        raise BadLine(NOT_A_SEARCH)
    shard = _SHARD.search(head)
    index = shard[1] if shard else str(fields.get("indices", "")).replace(" ", "")
    dfs = str(fields["search_type"]).startswith("DFS")
    search = body_search(place, source, index, "search_type=dfs_query_then_fetch" if dfs else "")
    try:
        moment = datetime.fromisoformat(time)
        ended = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        began = ended - float(fields.get("took_millis") or 0) / 1000
        shards = int(fields.get("total_shards") or 1)
    except (ValueError, TypeError, OverflowError):
        raise BadLine("a time or a number is unreadable") from None
    phase = "request" if not shard else "fetch" if logger.endswith("fetch") else "query"
    identity = f"{fields.get('id') or ''} {source}"
    return SlowLogLine(search, identity, phase, shard[0] if shard else "", shards, began, ended)


@dataclass(slots=True)
class _Group:
    """The lines of one search that have been read so far."""

    first: SlowLogLine
    ended: float
    shards: dict[str, set[str]] = field(default_factory=dict)
    indices: set[str] = field(default_factory=set)
    requested_index: str | None = None
    """The index expression as the caller wrote it, which only the request's own line has."""

    def accepts(self, line: SlowLogLine) -> bool:
        seen = self.shards.get(line.phase, set())
        return (
            line.shard not in seen
            and len(seen) < line.shards
            and line.began <= self.ended + _MAX_GAP_SECONDS
            and line.ended >= self.first.began - _MAX_GAP_SECONDS
        )

    def add(self, line: SlowLogLine) -> None:
        self.shards.setdefault(line.phase, set()).add(line.shard)
        self.ended = max(self.ended, line.ended)
        if line.phase == "request":
            self.requested_index = line.search.index
        elif line.search.index:
            self.indices.add(line.search.index)

    def search(self) -> LoggedSearch:
        index = self.requested_index or ",".join(sorted(self.indices))
        return replace(self.first.search, index=index or None)


def merge_lines(entries: Iterable[Entry | SlowLogLine]) -> Iterator[Entry]:
    """Merge each search's lines into one entry. A shard that repeats a body starts a new one."""
    waiting: deque[_Group] = deque()
    by_identity: dict[str, deque[_Group]] = {}
    characters = 0
    for entry in entries:
        if not isinstance(entry, SlowLogLine):
            yield entry
            continue
        repeats = by_identity.setdefault(entry.identity, deque(maxlen=_MAX_OPEN_REPEATS))
        if not (group := next((each for each in repeats if each.accepts(entry)), None)):
            group = _Group(entry, entry.ended)
            repeats.append(group)
            waiting.append(group)
            characters += _size(group)
        group.add(entry)
        while characters > _MAX_BUFFERED_CHARACTERS:
            oldest = waiting.popleft()
            characters -= _size(oldest)
            repeats = by_identity[oldest.first.identity]
            if repeats[0] is oldest:
                repeats.popleft()
            if not repeats:
                del by_identity[oldest.first.identity]
            yield oldest.search()
    yield from (group.search() for group in waiting)


def _size(group: _Group) -> int:
    return len(group.first.identity) + _GROUP_OVERHEAD
