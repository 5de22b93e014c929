"""Going on in the process's own memory while the shared cache fails."""

import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

from qd_middleware.cache.store import CacheFault, MemoryStore, Store

T = TypeVar("T")

_REST_SECONDS = 1.0
_SECONDS_BETWEEN_WARNINGS = 60.0
_log = logging.getLogger(__name__)


class _Breaker:
    """After a fault, calls are skipped for a while, and then one at a time tries again."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._rest_until: float | None = None

    async def attempt(self, call: Callable[[], Awaitable[T]]) -> T | None:
        if self._rest_until is not None:
            if self._clock() < self._rest_until:
                return None
            self._rest_until = self._clock() + _REST_SECONDS
        try:
            result = await call()
        except CacheFault:
            self._rest_until = self._clock() + _REST_SECONDS
            raise
        self._rest_until = None
        return result


class FallbackStore:
    """A `Store` that never raises."""

    def __init__(self, shared: Store, clock: Callable[[], float] = time.monotonic) -> None:
        self._shared = shared
        self._memory = MemoryStore()
        self._clock = clock
        # Apart, because a cache that is full or locked can still be read.
        self._reading, self._keeping_vectors, self._keeping_decisions = (
            _Breaker(clock) for _ in range(3)
        )
        self._next_warning = clock()

    async def vectors(self, keys: Sequence[bytes]) -> list[bytes | None]:
        shared = await self._attempt(self._reading, lambda: self._shared.vectors(keys))
        if shared and None not in shared:
            return shared
        own = await self._memory.vectors(keys)
        return [one or other for one, other in zip(shared or own, own, strict=True)]

    async def keep_vectors(self, vectors: Mapping[bytes, bytes]) -> None:
        async def share() -> bool:
            await self._shared.keep_vectors(vectors)
            return True

        if not await self._attempt(self._keeping_vectors, share):
            await self._memory.keep_vectors(vectors)

    async def decision(self, key: bytes) -> bytes | None:
        shared = await self._attempt(self._reading, lambda: self._shared.decision(key))
        return await self._memory.decision(key) if shared is None else shared

    async def keep_decision(
        self, key: bytes, value: bytes, seconds: float, *, replace: bool = False
    ) -> bytes:
        # Memory always has a copy, so that pages still agree if the cache is lost between them.
        own = await self._memory.keep_decision(key, value, seconds, replace=replace)
        standing = await self._attempt(
            self._keeping_decisions,
            lambda: self._shared.keep_decision(key, own, seconds, replace=replace),
        )
        if standing is None or standing == own:
            return own
        return await self._memory.keep_decision(key, standing, seconds, replace=True)

    async def _attempt(self, breaker: _Breaker, call: Callable[[], Awaitable[T]]) -> T | None:
        try:
            return await breaker.attempt(call)
        except CacheFault as fault:
            if self._clock() >= self._next_warning:
                self._next_warning = self._clock() + _SECONDS_BETWEEN_WARNINGS
                _log.warning("%s This process caches in its own memory meanwhile.", fault)
            return None
