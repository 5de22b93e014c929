"""The cache in the state folder, which the workers and `qd warm` share."""

import asyncio
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from qd_middleware.cache.lmdb_table import Busy, LmdbTable
from qd_middleware.config.cache import CacheSettings

# The format's version is in the names, so two releases can run side by side during an upgrade.
VECTORS = Path("cache", "vectors-v1")
DECISIONS = Path("cache", "decisions-v1")
_RETRY_SECONDS = 0.001

# LMDB forbids opening a file twice in one process, so stores on one folder share its tables.
_tables: dict[Path, LmdbTable] = {}
_open_counts: Counter[Path] = Counter()
_tables_lock = threading.Lock()


class EmbeddedStore:
    def __init__(self, vectors: LmdbTable, decisions: LmdbTable, timeout: float) -> None:
        self._vectors = vectors
        self._decisions = decisions
        self._timeout = timeout

    async def vectors(self, keys: Sequence[bytes]) -> list[bytes | None]:
        return self._vectors.get(keys)

    async def keep_vectors(self, vectors: Mapping[bytes, bytes]) -> None:
        await self._put(self._vectors, vectors, math.inf, replace=True)

    async def decision(self, key: bytes) -> bytes | None:
        return self._decisions.get([key])[0]

    async def keep_decision(
        self, key: bytes, value: bytes, seconds: float, *, replace: bool = False
    ) -> bytes:
        return (await self._put(self._decisions, {key: value}, time.time() + seconds, replace))[0]

    async def _put(
        self, table: LmdbTable, items: Mapping[bytes, bytes], expiry: float, replace: bool
    ) -> list[bytes]:
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                return table.put(items, expiry, replace)
            except Busy:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)


@contextmanager
def open_embedded(settings: CacheSettings, state: Path, timeout: float) -> Iterator[EmbeddedStore]:
    """Open the store. A write waits up to `timeout` seconds for another process's write."""
    with (
        _shared_table(state.resolve() / VECTORS, settings.vectors_mb) as vectors,
        _shared_table(state.resolve() / DECISIONS, settings.decisions_mb) as decisions,
    ):
        yield EmbeddedStore(vectors, decisions, timeout)


@contextmanager
def _shared_table(folder: Path, megabytes: int) -> Iterator[LmdbTable]:
    with _tables_lock:
        table = _tables.setdefault(folder, LmdbTable(folder, megabytes * 2**20))
        _open_counts[folder] += 1
    try:
        yield table
    finally:
        with _tables_lock:
            _open_counts[folder] -= 1
            if not _open_counts[folder]:
                del _open_counts[folder]
                _tables.pop(folder).close()


def quarantine(state: Path) -> Path | None:
    """Move a damaged cache folder aside. Open stores notice, and start an empty one."""
    folder = state / VECTORS.parent
    try:
        return folder.rename(folder.with_name(f"{folder.name}.damaged-{time.time_ns()}"))
    except OSError:
        return None
