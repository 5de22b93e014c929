"""Preparing an index ahead of traffic: its vectors, its snapshot and its calibration."""

import asyncio
import logging
import math
import os
import re
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import msgspec

from qd_middleware.cache.factory import open_shared
from qd_middleware.cluster.document_count import document_count
from qd_middleware.cluster.template import choose_template
from qd_middleware.config.settings import Settings
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.embedding.embedder import Embedder
from qd_middleware.indexing.building import Builder, Tally, embedded
from qd_middleware.indexing.publishing import publishing
from qd_middleware.indexing.recounting import WordCounter
from qd_middleware.indexing.scanning import open_scanner
from qd_middleware.indexing.vectorizing import Vectorizer
from qd_middleware.pipeline.factory import open_offline
from qd_middleware.snapshot.snapshot import Snapshot
from qd_middleware.training.calibration import calibrate, drawn_queries
from qd_middleware.util.errors import QdError
from qd_middleware.util.progress import counting

_log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 30
_BYTES_BESIDE_A_VECTOR = 150
DRAWN_QUERIES = 200
_FOLLOW_SECONDS = 5


class Slice(msgspec.Struct, frozen=True):
    number: int = 1
    of: int = 1

    @classmethod
    def parse(cls, text: str) -> "Slice":
        parts = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text.strip())
        if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
            raise QdError(f'--slice "{text}": expected one of n, counted from 1, as in 1/4 to 4/4.')
        return cls(int(parts[1]), int(parts[2]))


class Warmed(Tally, kw_only=True):
    index: str
    fields: tuple[str, ...]
    calibrated: bool = False


async def warm_index(
    settings: Settings, index: str, part: Slice | None = None, threads: int | None = None
) -> Warmed:
    """Only texts that the cache lacks are embedded. That is also how an interrupted run resumes.

    One slice of several only fills the cache, because a snapshot needs every document.
    """
    settings, part, threads = settings.naming(index), part or Slice(), threads or _cores()
    total, fields = await _survey(settings, index)
    if not total:
        return Warmed(index=index, fields=fields)
    if part.number == 1:
        WordCounter(settings, index, fields).count()
    total, tally = math.ceil(total / part.of), Tally()
    async with _open_vectorizer(settings, threads) as vectorizer:
        _require_room(settings, total, vectorizer.embedder.dimensions)
        with open_scanner(settings.upstream, index, fields) as scanner:
            if part.of > 1:
                with counting("Embedding", total) as advance:
                    documents = scanner.everything(part.number, part.of)
                    async for _ in embedded(documents, vectorizer, tally, advance):
                        pass
            else:
                profiles = Profiles(settings)
                language = profiles.of(index).language
                with publishing(profiles.snapshot_folder(index)) as publisher:
                    tally = await Builder(scanner, vectorizer, publisher, language, threads).build()
    calibrated = part.of == 1 and await _calibrate(settings, index)
    counts = msgspec.structs.asdict(tally)
    return Warmed(**counts, index=index, fields=fields, calibrated=calibrated)


async def follow_index(
    settings: Settings, index: str, threads: int | None = None, seconds: float = _FOLLOW_SECONDS
) -> AsyncIterator[Tally]:
    """Keep the snapshot and the vocabulary in step for ever, and tell of each pass that read text.

    A fault in the first pass is raised. Later ones are logged, and the next pass tries again.
    """
    settings, threads = settings.naming(index), threads or _cores()
    _, fields = await _survey(settings, index)
    if not fields:
        raise QdError(f'"{index}" is empty. Add documents before you follow it.')
    # An earlier run may have stopped before it counted the last changes, so this one counts.
    words = WordCounter(settings, index, fields)
    words.count()
    profiles, snapshot, first = Profiles(settings), None, True
    folder, language = profiles.snapshot_folder(index), profiles.of(index).language
    async with AsyncExitStack() as stack:
        vectorizer = await stack.enter_async_context(_open_vectorizer(settings, threads))
        stack.callback(words.close)
        while True:
            try:
                with (
                    open_scanner(settings.upstream, index, fields) as scanner,
                    publishing(folder) as publisher,
                ):
                    snapshot = _reopened(folder, snapshot)
                    builder = Builder(scanner, vectorizer, publisher, language, threads)
                    tally = await builder.update(snapshot)
                if first:
                    await _calibrate(settings, index)
                else:  # After a whole new build, so much has changed that the old words mislead.
                    rebuilt = snapshot and not (folder / snapshot.manifest.corpus.name).exists()
                    words.keep_in_step(bool(tally.documents), urgent=bool(rebuilt))
                if first or tally.documents:
                    yield tally
            except QdError as error:
                if first:
                    raise
                _log.warning("%s", error)
            first = False
            await asyncio.sleep(seconds)


def _reopened(folder: Path, earlier: Snapshot | None) -> Snapshot | None:
    """None if it is missing or damaged, so that it is built again."""
    with suppress(OSError, ValueError):
        return Snapshot.open(folder, earlier)
    return None


@asynccontextmanager
async def _open_vectorizer(settings: Settings, threads: int) -> AsyncIterator[Vectorizer]:
    embedder = Embedder(settings.embedder)
    async with open_shared(settings.cache, settings.state_folder, _PATIENCE_SECONDS) as store:
        with ThreadPoolExecutor(threads) as pool:
            yield Vectorizer(embedder, store, pool)


async def _survey(settings: Settings, index: str) -> tuple[int, tuple[str, ...]]:
    """How many documents there are, and which fields the proxy reads of them."""
    async with open_offline(settings) as pipeline:
        if not (total := await document_count(pipeline.transport, index)):
            return 0, ()
        fields = await pipeline.fields(index)
        if not pipeline.profiles.of(index).model.snapshot:
            _log.warning(
                'The model of "%s" uses no snapshot. Run `qd train` again afterwards.', index
            )
    if not fields:
        raise QdError(
            f'Found no text in the _source of "{index}". Set `fields` for it in qd.toml. '
            "If its _source is disabled, it cannot be warmed, and `qd serve` does without."
        )
    return total, fields


async def _calibrate(settings: Settings, index: str) -> bool:
    """A calibration on the operator's own queries is better than this one, and is kept."""
    async with open_offline(settings) as pipeline:
        if pipeline.profiles.of(index).calibrated_on_queries:
            return False
        try:
            template = await choose_template(None, pipeline.transport, index)
            texts = await drawn_queries(pipeline, index, DRAWN_QUERIES)
            with counting("Calibrating", len(texts)) as advance:
                calibration = await calibrate(pipeline, index, template, texts, True, advance)
        except QdError:  # The index is too small, or needs a template. The shipped scales serve.
            return False
        pipeline.profiles.save(index, calibration)
        return True


def _require_room(settings: Settings, documents: int, dimensions: int) -> None:
    """Or the last documents would push out the first, and every run would start over."""
    megabytes = math.ceil(documents * (dimensions + _BYTES_BESIDE_A_VECTOR) / 2**20)
    if not settings.cache.url and megabytes > settings.cache.vectors_mb:
        raise QdError(
            f"{documents:,} vectors need about {megabytes:,} MB, and the cache is limited to "
            f"{settings.cache.vectors_mb:,}. Raise cache.vectors_mb in qd.toml."
        )


def _cores() -> int:
    # A container may be allowed fewer cores than the machine has.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
