"""The cache in the state folder, which the workers and `qd warm` share."""

import asyncio
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from qd_middleware.cache.table import Busy, Table
from qd_middleware.config.cache import CacheSettings

# The format's version is in the names, so two releases can run side by side during an upgrade.
VECTORS = Path("cache", "vectors-v1")
DECISIONS = Path("cache", "decisions-v1")

# LMDB forbids opening a file twice in one process, so stores on one folder share its tables.
_tables: dict[Path, Table] = {}
_users: Counter[Path] = Counter()
_tables_lock = threading.Lock()


class EmbeddedStore:
    def __init__(self, vectors: Table, decisions: Table, patience: float) -> None:
        self._vectors = vectors
        self._decisions = decisions
        self._patience = patience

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
        self, table: Table, items: Mapping[bytes, bytes], expiry: float, replace: bool
    ) -> list[bytes]:
        give_up = time.monotonic() + self._patience
        while True:
            try:
                return table.put(items, expiry, replace)
            except Busy:
                if time.monotonic() > give_up:
                    raise
                await asyncio.sleep(0.001)


@contextmanager
def open_embedded(settings: CacheSettings, state: Path, patience: float) -> Iterator[EmbeddedStore]:
    """`patience` is how many seconds a write waits for another process's."""
    with (
        _shared_table(state.resolve() / VECTORS, settings.vectors_mb) as vectors,
        _shared_table(state.resolve() / DECISIONS, settings.decisions_mb) as decisions,
    ):
        yield EmbeddedStore(vectors, decisions, patience)


@contextmanager
def _shared_table(folder: Path, megabytes: int) -> Iterator[Table]:
    with _tables_lock:
        table = _tables.setdefault(folder, Table(folder, megabytes * 2**20))
        _users[folder] += 1
    try:
        yield table
    finally:
        with _tables_lock:
            _users[folder] -= 1
            if not _users[folder]:
                del _users[folder]
                _tables.pop(folder).close()


def set_aside(state: Path) -> Path | None:
    """Move the cache out of use, whole. Running stores notice, and start an empty one."""
    folder = state / VECTORS.parent
    try:
        return folder.rename(folder.with_name(f"{folder.name}.damaged-{time.time_ns()}"))
    except OSError:
        return None
