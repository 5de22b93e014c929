"""Falling back to the process's own memory while the shared cache is failing."""

import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

from qd_middleware.cache.store import CacheFault, MemoryStore, Store

T = TypeVar("T")

_COOLDOWN_SECONDS = 1.0
_SECONDS_BETWEEN_WARNINGS = 60.0
_log = logging.getLogger(__name__)


class _CircuitBreaker:
    """Skips calls for a while after a fault, and then lets one call at a time try again."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._retry_at: float | None = None

    async def attempt(self, call: Callable[[], Awaitable[T]]) -> T | None:
        if self._retry_at is not None:
            if self._clock() < self._retry_at:
                return None
            self._retry_at = self._clock() + _COOLDOWN_SECONDS
        try:
            result = await call()
        except CacheFault:
            self._retry_at = self._clock() + _COOLDOWN_SECONDS
            raise
        self._retry_at = None
        return result


class FallbackStore:
    """A `Store` that never raises."""

    def __init__(self, shared: Store, clock: Callable[[], float] = time.monotonic) -> None:
        self._shared = shared
        self._memory = MemoryStore()
        self._clock = clock
        # Reads and writes have separate breakers, because a full or locked cache can still be read.
        self._reads, self._vector_writes, self._decision_writes = (
            _CircuitBreaker(clock) for _ in range(3)
        )
        self._next_warning = clock()

    async def vectors(self, keys: Sequence[bytes]) -> list[bytes | None]:
        shared = await self._attempt(self._reads, lambda: self._shared.vectors(keys))
        if shared and None not in shared:
            return shared
        local = await self._memory.vectors(keys)
        return [one or other for one, other in zip(shared or local, local, strict=True)]

    async def keep_vectors(self, vectors: Mapping[bytes, bytes]) -> None:
        async def share() -> bool:
            await self._shared.keep_vectors(vectors)
            return True

        if not await self._attempt(self._vector_writes, share):
            await self._memory.keep_vectors(vectors)

    async def decision(self, key: bytes) -> bytes | None:
        shared = await self._attempt(self._reads, lambda: self._shared.decision(key))
        return await self._memory.decision(key) if shared is None else shared

    async def keep_decision(
        self, key: bytes, value: bytes, seconds: float, *, replace: bool = False
    ) -> bytes:
        # Always keep a local copy, so that pages still agree if the cache is lost between them.
        local = await self._memory.keep_decision(key, value, seconds, replace=replace)
        stored = await self._attempt(
            self._decision_writes,
            lambda: self._shared.keep_decision(key, local, seconds, replace=replace),
        )
        if stored is None or stored == local:
            return local
        return await self._memory.keep_decision(key, stored, seconds, replace=True)

    async def _attempt(
        self, breaker: _CircuitBreaker, call: Callable[[], Awaitable[T]]
    ) -> T | None:
        try:
            return await breaker.attempt(call)
        except CacheFault as fault:
            if self._clock() >= self._next_warning:
                self._next_warning = self._clock() + _SECONDS_BETWEEN_WARNINGS
                _log.warning("%s This process caches in its own memory meanwhile.", fault)
            return None
