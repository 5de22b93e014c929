"""Remembered decisions, so that pages, sorts, counts and facets agree with one another."""

import asyncio
import time
from typing import TypeVar

import msgspec
import xxhash
from msgspec.structs import replace
from propcache.api import cached_property

from qd_middleware.cache.store import Store
from qd_middleware.dsl.plan import Plan
from qd_middleware.dsl.search import TextSearch
from qd_middleware.routing.decision import Decision

T = TypeVar("T")

_FORMAT = b"1"
_READINGS_KEPT = 12
_BACKLOG_SECONDS = 0.002


class _Kept(msgspec.Struct, array_like=True):
    made_at: float
    decision: Decision


class Reading(msgspec.Struct, frozen=True, array_like=True):
    """How a text was read under some filters: corrected, relaxed or, most often, as typed."""

    made_at: float
    filters: frozenset[bytes]
    plan: Plan
    notes: dict[str, str]
    """By the name of each strategy that took part."""


_encode = msgspec.msgpack.Encoder().encode
_KEPT = msgspec.msgpack.Decoder(_Kept)
_READINGS = msgspec.msgpack.Decoder(list[Reading])


class Memory:
    """The decisions of one search, under one mode and one set of settings."""

    def __init__(
        self, store: Store, search: TextSearch, salt: bytes, seconds: float, changed_at: float
    ) -> None:
        self._store = store
        self._search = search
        self._salt = _FORMAT + salt
        self._seconds = seconds
        # A new model applies from the first page on. A walk that has begun keeps its decision.
        self._since = 0.0 if search.offset else changed_at
        self._key = self._digest(search.key)
        self._outdated = False
        self._earlier: list[Reading] | None = None
        self._noted: Reading | None = None

    async def recall(self) -> Decision | None:
        if (value := await self._store.decision(self._key)) is None:
            return None
        kept = _decoded(_KEPT, value)
        if kept is None or kept.made_at < self._since:
            self._outdated = True
            return None
        if self._search.offset:
            await self._store.keep_decision(self._key, value, self._seconds, replace=True)
        return replace(kept.decision, remembered=True)

    async def keep(self, decision: Decision, *, overrule: bool = False) -> Decision:
        """Return the decision that stands: another worker may have made one meanwhile."""
        value = _encode(_Kept(time.time(), decision))
        standing = await self._store.keep_decision(
            self._key, value, self._seconds, replace=overrule or self._outdated
        )
        if standing != value and (other := _decoded(_KEPT, standing)):
            return replace(other.decision, remembered=True)
        if self._noted:
            others = [
                each for each in await self._readings() if each.filters != self._noted.filters
            ]
            value = _encode([*others[-_READINGS_KEPT:], self._noted])
            await self._store.keep_decision(self._reading_key, value, self._seconds, replace=True)
        return decision

    async def reading(self) -> Reading | None:
        """How the text was read under these filters, or under fewer: before a facet was chosen."""
        mine = self._search.filters
        earlier = [reading for reading in await self._readings() if reading.filters <= mine]
        return max(earlier, key=lambda reading: len(reading.filters), default=None)

    def note_reading(self, plan: Plan, notes: dict[str, str]) -> None:
        """It is stored along with the decision."""
        self._noted = Reading(time.time(), self._search.filters, replace(plan, pins=()), notes)

    async def _readings(self) -> list[Reading]:
        if self._earlier is None:
            value = await self._store.decision(self._reading_key)
            since = max(self._since, time.time() - self._seconds)
            readings = _decoded(_READINGS, value) if value else None
            self._earlier = [reading for reading in readings or () if reading.made_at >= since]
        return self._earlier

    @cached_property
    def _reading_key(self) -> bytes:
        return self._digest(self._search.reading_key)

    def _digest(self, key: bytes) -> bytes:
        return xxhash.xxh3_128_digest(self._salt + key)


class Backlog:
    """Decisions that any worker would make alike, stored once their replies have left."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Memory, Decision]] = []
        self._storing: set[asyncio.Task[Decision]] = set()

    def add(self, memory: Memory, decision: Decision) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_later(_BACKLOG_SECONDS, self._store)
        self._waiting.append((memory, decision))

    async def finish(self) -> None:
        self._store()
        await asyncio.gather(*self._storing)

    def _store(self) -> None:
        while self._waiting:
            memory, decision = self._waiting.pop()
            self._storing.add(task := asyncio.create_task(memory.keep(decision)))
            task.add_done_callback(self._storing.discard)


def _decoded(decoder: msgspec.msgpack.Decoder[T], value: bytes) -> T | None:
    """A damaged entry reads as a miss."""
    try:
        return decoder.decode(value)
    except ValueError:
        return None
