"""Choosing the store that the settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from qd_middleware.cache.embedded import open_embedded
from qd_middleware.cache.fallback import FallbackStore
from qd_middleware.cache.store import Store
from qd_middleware.config.cache import CacheSettings


@asynccontextmanager
async def open_store(settings: CacheSettings, state: Path) -> AsyncIterator[Store]:
    """Open the store that serves searches. It falls back to memory, and never raises or stalls."""
    async with open_shared(settings, state, settings.timeout_ms / 1000) as shared:
        yield FallbackStore(shared)


@asynccontextmanager
async def open_shared(settings: CacheSettings, state: Path, timeout: float) -> AsyncIterator[Store]:
    """Open the store with no fallback. It raises `CacheFault` on a fault or after `timeout`."""
    if settings.url:
        from qd_middleware.cache.remote import open_remote  # The client takes 0.1 s to import.

        async with open_remote(settings.url, timeout, settings.cluster) as remote:
            yield remote
    else:
        with open_embedded(settings, state, timeout) as embedded:
            yield embedded
