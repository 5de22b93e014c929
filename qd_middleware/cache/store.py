"""The interface of a cache, and an implementation in one process's memory."""

import time
from collections.abc import Mapping, Sequence
from typing import Protocol

from qd_middleware.util.errors import QdError
from qd_middleware.util.ttl_cache import TTLCache


class CacheFault(QdError):
    """The shared cache cannot be read or written just now."""


class Store(Protocol):
    """A cache of vectors and decisions, whose keys are 16-byte digests.

    The store that `open_store` gives never raises or stalls: a fault reads as a miss. The shared
    stores behind it raise `CacheFault`.
    """

    async def vectors(self, keys: Sequence[bytes]) -> list[bytes | None]: ...

    async def keep_vectors(self, vectors: Mapping[bytes, bytes]) -> None: ...

    async def decision(self, key: bytes) -> bytes | None: ...

    async def keep_decision(
        self, key: bytes, value: bytes, seconds: float, *, replace: bool = False
    ) -> bytes:
        """Store a decision and return the stored one. Without `replace`, the first writer wins."""
        ...


class MemoryStore:
    def __init__(self) -> None:
        self._vectors: TTLCache[bytes, bytes] = TTLCache(50_000, megabytes=32)
        self._decisions: TTLCache[bytes, tuple[float, bytes]] = TTLCache(10_000, megabytes=16)

    async def vectors(self, keys: Sequence[bytes]) -> list[bytes | None]:
        return [self._vectors.get(key) for key in keys]

    async def keep_vectors(self, vectors: Mapping[bytes, bytes]) -> None:
        for key, vector in vectors.items():
            self._vectors.put(key, vector)

    async def decision(self, key: bytes) -> bytes | None:
        expiry, value = self._decisions.get(key) or (0.0, None)
        return value if expiry > time.monotonic() else None

    async def keep_decision(
        self, key: bytes, value: bytes, seconds: float, *, replace: bool = False
    ) -> bytes:
        if not replace and (stored := await self.decision(key)) is not None:
            return stored
        self._decisions.put(key, (time.monotonic() + seconds, value))
        return value
