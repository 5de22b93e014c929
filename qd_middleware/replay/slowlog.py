"""Slow logs, which write a line for each shard and phase of a search."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from qd_middleware.replay.entries import (
    LONGEST_BODY,
    NOT_A_SEARCH,
    BadLine,
    Entry,
    Search,
    json_object,
    requested,
)
from qd_middleware.util.json_types import Json

SERVER_LINE = re.compile(r"\[(\d{4}-\d\d-\d\d[T ][\d:,.+Z-]+)\]\[[A-Z]+ *\]\[([\w.]+) *\]")

_SHARD = re.compile(r"\[([^\[\]\s]+)\]\[(\d+)\]")
_FIELD = re.compile(r"\b(took_millis|search_type|total_shards|indices|id)\[\[?([^\[\]]*)\]")
_SECONDS_APART = 2.0
_OPEN_CHARACTERS = 4_000_000
_OPEN_REPEATS = 100


@dataclass(frozen=True, slots=True)
class Part:
    """One line of a slow log."""

    search: Search
    identity: str
    """The body and the request's own id, which all of a search's lines share."""
    phase: str
    """"query" or "fetch"; "request" in the log that has one line a request."""
    shard: str
    shards: int
    began: float
    ended: float


def plain_part(place: str, line: str, prefix: re.Match[str]) -> Part:
    return _from_message(place, line[prefix.end() :], prefix[1], prefix[2])


def is_json_part(record: Json) -> bool:
    kind = f"{record.get('type')} {record.get('component')} {record.get('event.dataset')}"
    return "slowlog" in kind or "elasticsearch.slowlog.source" in record


def json_part(place: str, record: Json) -> Part:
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
    return _part(place, source, message, time, logger, fields)


def _from_message(place: str, message: str, time: str, logger: str) -> Part:
    head, found, rest = message.partition("source[")
    if not found:
        raise BadLine(NOT_A_SEARCH)
    try:
        # The user's text may hold brackets, so only a JSON parser can tell where the body ends.
        end = json.JSONDecoder().raw_decode(rest[:LONGEST_BODY])[1]
    except (ValueError, RecursionError):
        raise BadLine("JSON is cut short or broken") from None
    return _part(place, rest[:end], head, time, logger, dict(_FIELD.findall(head + rest[end:])))


def _part(place: str, source: str, head: str, time: str, logger: str, fields: Json) -> Part:
    if "search_type" not in fields:  # The indexing slow log has a `source` too: a document.
        raise BadLine(NOT_A_SEARCH)
    shard = _SHARD.search(head)
    index = shard[1] if shard else str(fields.get("indices", "")).replace(" ", "")
    dfs = str(fields["search_type"]).startswith("DFS")
    search = requested(place, source, index, "search_type=dfs_query_then_fetch" if dfs else "")
    try:
        moment = datetime.fromisoformat(time)
        ended = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        began = ended - float(fields.get("took_millis") or 0) / 1000
        shards = int(fields.get("total_shards") or 1)
    except (ValueError, TypeError, OverflowError):
        raise BadLine("a time or a number is unreadable") from None
    phase = "request" if not shard else "fetch" if logger.endswith("fetch") else "query"
    identity = f"{fields.get('id') or ''} {source}"
    return Part(search, identity, phase, shard[0] if shard else "", shards, began, ended)


@dataclass(slots=True)
class _Group:
    """The lines so far of one search."""

    first: Part
    ended: float
    shards: dict[str, set[str]] = field(default_factory=dict)
    indices: set[str] = field(default_factory=set)
    asked: str | None = None
    """The index expression as the caller wrote it, which only the request's own line has."""

    def takes(self, part: Part) -> bool:
        seen = self.shards.get(part.phase, set())
        return (
            part.shard not in seen
            and len(seen) < part.shards
            and part.began <= self.ended + _SECONDS_APART
            and part.ended >= self.first.began - _SECONDS_APART
        )

    def add(self, part: Part) -> None:
        self.shards.setdefault(part.phase, set()).add(part.shard)
        self.ended = max(self.ended, part.ended)
        if part.phase == "request":
            self.asked = part.search.index
        elif part.search.index:
            self.indices.add(part.search.index)

    def search(self) -> Search:
        index = self.asked or ",".join(sorted(self.indices))
        return replace(self.first.search, index=index or None)


def merged(entries: Iterable[Entry | Part]) -> Iterator[Entry]:
    """One search for all of its lines. A shard that logs the same body again starts another."""
    waiting: deque[_Group] = deque()
    by_identity: dict[str, deque[_Group]] = {}
    characters = 0
    for entry in entries:
        if not isinstance(entry, Part):
            yield entry
            continue
        repeats = by_identity.setdefault(entry.identity, deque(maxlen=_OPEN_REPEATS))
        if not (group := next((each for each in repeats if each.takes(entry)), None)):
            group = _Group(entry, entry.ended)
            repeats.append(group)
            waiting.append(group)
            characters += _cost(group)
        group.add(entry)
        while characters > _OPEN_CHARACTERS:
            oldest = waiting.popleft()
            characters -= _cost(oldest)
            repeats = by_identity[oldest.first.identity]
            if repeats[0] is oldest:
                repeats.popleft()
            if not repeats:
                del by_identity[oldest.first.identity]
            yield oldest.search()
    yield from (group.search() for group in waiting)


def _cost(group: _Group) -> int:
    return len(group.first.identity) + 500
