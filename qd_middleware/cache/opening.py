"""Choosing the store that the settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from qd_middleware.cache.settings import CacheSettings
from qd_middleware.cache.store import MemoryStore, Store


@asynccontextmanager
async def open_store(settings: CacheSettings, state: Path) -> AsyncIterator[Store]:
    yield MemoryStore()
