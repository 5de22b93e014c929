"""The decision log: a line of JSON for each search, written in the background."""

import asyncio
import fcntl
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from qd_middleware.http.messages import header
from qd_middleware.proxy.records import Event, content_of, encodable, searches_of
from qd_middleware.util.errors import QdError

log = logging.getLogger(__name__)

VERSION = 1
NOT_NAMED = "index_not_named"
"""The reason given to a batch's item on an index that is not rescued. It is not logged."""

_FLUSH_SECONDS = 0.1
_MAX_QUEUED_BYTES = 16_000_000
_BYTES_PER_EVENT = 2000  # An estimate of a queued event's size, apart from its body.


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    qd_log: int
    """The format's version."""
    time: str
    index: str | None = None
    text: str | None = None
    params: str = ""
    body: str | None = None
    status: int | None = None
    arm: str = ""
    unit: str | None = None
    """A hash of the value that picked the arm."""
    id: str | None = None
    """The request's `X-Opaque-Id`."""
    difficulty: float | None = None
    label: str | None = msgspec.field(default=None, name="class")
    route: tuple[str, ...] = ()
    reason: str | None = None
    query: str | None = None
    hits_before: int | None = None
    hits_after: int | None = None
    searches: int | None = None
    added_ms: float | None = None


class DecisionLog:
    """Appends in a thread. Lines that a slow or full disk cannot take are reported to `lost`."""

    def __init__(self, path: Path, bodies: bool, lost: Callable[[int], None]) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            _append(path, b"")
        except OSError as error:
            raise QdError(f"Cannot write the decision log {path}: {error.strerror}.") from error
        self._path, self._bodies, self._lost = path, bodies, lost
        self._queue: list[Event] = []
        self._queued_bytes = 0
        self._failing = self._closing = False
        self._writer = asyncio.create_task(self._keep_writing())

    def add(self, event: Event) -> None:
        if self._queued_bytes > _MAX_QUEUED_BYTES:
            self._lost(len(event.decisions))
        else:
            self._queue.append(event)
            self._queued_bytes += len(event.request.body) + _BYTES_PER_EVENT

    async def close(self) -> None:
        self._closing = True
        await self._writer

    async def _keep_writing(self) -> None:
        while self._queue or not self._closing:
            await asyncio.sleep(_FLUSH_SECONDS)
            events, self._queue, self._queued_bytes = self._queue, [], 0
            if not events:
                continue
            try:
                await asyncio.to_thread(self._write, events)
            except Exception as error:
                self._lost(sum(len(event.decisions) for event in events))
                if not self._failing:
                    log.warning("Dropping lines of the decision log %s: %s", self._path, error)
                self._failing = True
            else:
                self._failing = False

    def _write(self, events: list[Event]) -> None:
        entries = [entry for event in events for entry in _entries(event, self._bodies)]
        _append(self._path, msgspec.json.Encoder().encode_lines(entries))


def _append(path: Path, lines: bytes) -> None:
    """Append all of the lines or none. The file is opened each time, so that it can be rotated."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        size = os.fstat(descriptor).st_size
        try:
            while lines:
                lines = lines[os.write(descriptor, lines) :]
        except OSError:
            with suppress(OSError):
                os.ftruncate(descriptor, size)
            raise
    finally:
        os.close(descriptor)


def _entries(event: Event, bodies: bool) -> Iterator[Entry]:
    time = datetime.fromtimestamp(event.time, UTC).isoformat(timespec="milliseconds")
    for decision, hits, search in zip(event.decisions, event.hits, searches_of(event), strict=True):
        if decision.reason == NOT_NAMED:
            continue
        params, body = content_of(search) if bodies and search else ("", None)
        yield Entry(
            qd_log=VERSION,
            time=time,
            index=encodable(decision.index),
            text=encodable(decision.text),
            params=params,
            body=body,
            status=event.status,
            arm=event.arm,
            unit=event.unit,
            id=encodable(header(event.request.headers, "x-opaque-id")),
            difficulty=decision.difficulty and round(decision.difficulty, 4),
            label=decision.label,
            route=decision.route,
            reason=decision.reason,
            query=encodable(decision.query),
            hits_before=hits.before,
            hits_after=hits.after,
            searches=decision.searches,
            added_ms=round(decision.added_ms, 2),
        )
