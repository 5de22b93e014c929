"""Vectors for a stream of documents: from the cache where it has them, else made and cached."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

from qd_middleware.cache.store import Store
from qd_middleware.embedding.embedder import Embedder

_TEXTS_PER_CALL = 16


@dataclass(frozen=True)
class Vectorizer:
    embedder: Embedder
    store: Store
    pool: Executor

    async def vectors(self, texts: Sequence[str]) -> tuple[dict[str, bytes], set[str]]:
        """A packed vector for each text, and the texts that had to be embedded."""
        keys = {text: self.embedder.key(text) for text in texts}
        cached = zip(keys, await self.store.vectors([*keys.values()]), strict=True)
        size = self.embedder.dimensions
        found = {text: vector for text, vector in cached if vector and len(vector) == size}
        missing = [text for text in keys if text not in found]
        loop, starts = asyncio.get_running_loop(), range(0, len(missing), _TEXTS_PER_CALL)
        calls = (missing[start : start + _TEXTS_PER_CALL] for start in starts)
        made = await asyncio.gather(
            *(loop.run_in_executor(self.pool, self.embedder.documents, call) for call in calls)
        )
        found.update(zip(missing, (vector for call in made for vector in call), strict=True))
        if missing:
            await self.store.keep_vectors({keys[text]: found[text] for text in missing})
        return found, set(missing)
