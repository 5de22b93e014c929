"""Filling the vector cache from an index, ahead of traffic."""

import asyncio
import math
import os
import re
from collections.abc import Generator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import msgspec
from elasticsearch import ApiError, TransportError, helpers

from qd_middleware.cache.factory import open_shared
from qd_middleware.cache.store import Store
from qd_middleware.cluster.document_count import document_count
from qd_middleware.config.settings import Settings
from qd_middleware.embedding.embedder import Embedder
from qd_middleware.http.offline import client, refusal
from qd_middleware.indexing.word_counting import warm_vocabulary
from qd_middleware.pipeline.factory import open_offline
from qd_middleware.text.fields import document_text
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json
from qd_middleware.util.progress import counting

_DOCUMENTS_PER_THREAD = 32
_PATIENCE_SECONDS = 30
_BYTES_BESIDE_A_VECTOR = 150


class Slice(msgspec.Struct, frozen=True):
    number: int = 1
    of: int = 1

    @classmethod
    def parse(cls, text: str) -> "Slice":
        parts = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text.strip())
        if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
            raise QdError(f'--slice "{text}": expected one of n, counted from 1, as in 1/4 to 4/4.')
        return cls(int(parts[1]), int(parts[2]))


class Warmed(msgspec.Struct):
    index: str
    fields: tuple[str, ...]
    documents: int = 0
    embedded: int = 0
    cached: int = 0
    """Documents whose text already had a vector."""
    empty: int = 0


async def warm_index(
    settings: Settings, index: str, part: Slice | None = None, threads: int | None = None
) -> Warmed:
    """Embed the documents that the cache lacks. That is also how an interrupted run resumes."""
    part, threads = part or Slice(), threads or _cores()
    total, fields = await _survey(settings, index)
    total = math.ceil(total / part.of)
    warmed = Warmed(index, fields)
    if not total:
        return warmed
    if part.number == 1:
        warm_vocabulary(settings, index, _texts(settings, index, fields, Slice()))
    embedder = Embedder(settings.embedder)
    _require_room(settings, total, embedder.dimensions)
    async with open_shared(settings.cache, settings.state_folder, _PATIENCE_SECONDS) as store:
        with (
            ThreadPoolExecutor(threads) as pool,
            closing(_texts(settings, index, fields, part)) as texts,
            counting("Embedding", total) as advance,
        ):
            while batch := list(islice(texts, _DOCUMENTS_PER_THREAD * threads)):
                embedded = await _fill(store, embedder, pool, [text for text in batch if text])
                warmed.documents += len(batch)
                warmed.embedded += embedded
                warmed.empty += batch.count("")
                advance(len(batch))
    warmed.cached = warmed.documents - warmed.embedded - warmed.empty
    return warmed


async def _survey(settings: Settings, index: str) -> tuple[int, tuple[str, ...]]:
    """How many documents there are, and which fields the proxy reads of them."""
    async with open_offline(settings.naming(index)) as pipeline:
        if not (total := await document_count(pipeline.transport, index)):
            return 0, ()
        fields = await pipeline.fields(index)
    if not fields:
        raise QdError(f'Found no text in the _source of "{index}". Set `fields` for it in qd.toml.')
    return total, fields


def _require_room(settings: Settings, documents: int, dimensions: int) -> None:
    """Or the last documents would push out the first, and every run would start over."""
    megabytes = math.ceil(documents * (dimensions + _BYTES_BESIDE_A_VECTOR) / 2**20)
    if not settings.cache.url and megabytes > settings.cache.vectors_mb:
        raise QdError(
            f"{documents:,} vectors need about {megabytes:,} MB, and the cache is limited to "
            f"{settings.cache.vectors_mb:,}. Raise cache.vectors_mb in qd.toml."
        )


def _texts(
    settings: Settings, index: str, fields: Sequence[str], part: Slice
) -> Generator[str, None, None]:
    body: Json = {"_source": list(fields)}
    if part.of > 1:
        body["slice"] = {"id": part.number - 1, "max": part.of}
    try:
        with client(settings.upstream) as cluster:
            for hit in helpers.scan(cluster, body, scroll="15m", size=500, index=index):
                yield document_text(hit.get("_source", {}), fields)
    except ApiError as error:
        raise refusal(error.status_code, error.body) from error
    except (TransportError, helpers.ScanError) as error:
        raise QdError(
            f'Reading "{index}" broke off ({type(error).__name__}). Run it again to resume.'
        ) from error


async def _fill(store: Store, embedder: Embedder, pool: Executor, texts: list[str]) -> int:
    by_key = {embedder.key(text): text for text in texts}
    found = await store.vectors(list(by_key))
    missing = [key for key, vector in zip(by_key, found, strict=True) if vector is None]
    loop = asyncio.get_running_loop()
    jobs = (loop.run_in_executor(pool, embedder.document, by_key[key]) for key in missing)
    if vectors := await asyncio.gather(*jobs):
        await store.keep_vectors(dict(zip(missing, vectors, strict=True)))
    return len(vectors)


def _cores() -> int:
    # A container may be allowed fewer cores than the machine has.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
