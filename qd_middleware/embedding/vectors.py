"""Vectors for a query and its candidates, within a deadline and off the event loop."""

import asyncio
import contextlib
import os
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import starmap

from qd_middleware.cache.store import Store
from qd_middleware.embedding.embedder import Embedder, Query
from qd_middleware.embedding.encoders import EmbedderFault
from qd_middleware.util.ttl_cache import TTLCache

_BACKLOG = 2_000
_OPENING_TOKENS = 32
_OPENINGS = 12  # Ranks that a search waits for. Further ones add little.


class Vectors:
    """Queries, a waiting search's documents and the backlog each have a thread of their own."""

    def __init__(self, embedder: Embedder, store: Store, threads: int = 1) -> None:
        self.embedder = embedder
        self._store = store
        self._for_queries = ThreadPoolExecutor(embedder.concurrency, "qd-query")
        self._for_waiting = ThreadPoolExecutor(1, "qd-waiting", _give_way, (5,))
        self._for_backlog = ThreadPoolExecutor(threads, "qd-backlog", _give_way, (19,))
        self._openings: TTLCache[bytes, bytes] = TTLCache(10_000)
        self._backlog: dict[bytes, str] = {}
        self._draining: asyncio.Task[None] | None = None
        self._waiting = 0

    def query(self, text: str) -> asyncio.Future[Query]:
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(self._for_queries, self.embedder.query, text)

    async def documents(self, texts: Sequence[str], until: float | None) -> list[bytes | None]:
        """A packed vector for each text, or None where there was no time to make one.

        With no deadline, every miss is embedded. With one, the openings of the top hits stand
        in, being several times quicker, and the whole texts go to the backlog.
        """
        keys = [self.embedder.key(text) for text in texts]
        found = await self._stored(keys)
        missing = {k: text for k, text, v in zip(keys, texts, found, strict=True) if v is None}
        if not missing:
            return found
        if until is None:
            vectors = await asyncio.gather(*starmap(self._embed, missing.items()))
            made = dict(zip(missing, vectors, strict=True))
            return [vector or made[key] for key, vector in zip(keys, found, strict=True)]
        try:
            await self._embed_openings(
                {k: missing[k] for k in keys[:_OPENINGS] if k in missing}, until
            )
        finally:
            self._defer(missing)
        return [vector or self._openings.get(key) for key, vector in zip(keys, found, strict=True)]

    async def _stored(self, keys: Sequence[bytes]) -> list[bytes | None]:
        size = self.embedder.dimensions
        return [v if v and len(v) == size else None for v in await self._store.vectors(keys)]

    async def _embed_openings(self, missing: dict[bytes, str], until: float) -> None:
        wanted = [(key, text) for key, text in missing.items() if not self._openings.get(key)]
        made: list[tuple[bytes, bytes]] = []
        if not wanted:
            return

        def work() -> None:
            with contextlib.suppress(EmbedderFault):
                for key, text in wanted:
                    if time.monotonic() >= until:
                        return
                    made.append((key, self.embedder.opening(text, _OPENING_TOKENS)))

        self._waiting += 1
        try:
            job = asyncio.get_running_loop().run_in_executor(self._for_waiting, work)
            await asyncio.wait([job], timeout=max(0, until - time.monotonic()))
        finally:
            self._waiting -= 1
        for key, vector in made[:]:
            self._openings.put(key, vector)

    def _defer(self, missing: dict[bytes, str]) -> None:
        # The backlog is a stack, so the best-ranked documents of the latest search go first.
        self._backlog.update(reversed(missing.items()))
        while len(self._backlog) > _BACKLOG:
            del self._backlog[next(iter(self._backlog))]
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        while self._backlog:
            if self._waiting:
                await asyncio.sleep(0.02)
                continue
            key, text = self._backlog.popitem()
            if not (await self._stored([key]))[0]:  # Another worker may have made it.
                try:
                    await self._embed(key, text)
                except EmbedderFault:
                    self._backlog.clear()  # Later searches ask for these documents again.

    async def _embed(self, key: bytes, text: str) -> bytes:
        loop = asyncio.get_running_loop()
        vector = await loop.run_in_executor(self._for_backlog, self.embedder.document, text)
        await self._store.keep_vectors({key: vector})
        return vector

    async def close(self) -> None:
        if self._draining:
            self._draining.cancel()
            await asyncio.gather(self._draining, return_exceptions=True)
        for pool in (self._for_queries, self._for_waiting, self._for_backlog):
            pool.shutdown(wait=False, cancel_futures=True)


def _give_way(niceness: int) -> None:
    """Lower this thread's priority. Only Linux keeps one for each thread."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), niceness)
