"""Opening a pipeline, and loading all that a search would otherwise wait for."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import numpy as np

from qd_middleware.cache.factory import open_store
from qd_middleware.cache.store import MemoryStore, Store
from qd_middleware.candidates.probe import Probe
from qd_middleware.candidates.source import CandidateSource
from qd_middleware.cluster.connection import Cluster
from qd_middleware.config.settings import Settings
from qd_middleware.difficulty.model import Model
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.embedding.embedder import Embedder
from qd_middleware.embedding.vectors import Vectors
from qd_middleware.http.messages import Transport
from qd_middleware.http.offline import RetryingTransport
from qd_middleware.http.upstream import Upstream
from qd_middleware.pipeline.late_embedder import adopt_embedder
from qd_middleware.pipeline.pipeline import Pipeline
from qd_middleware.pipeline.reading import Reader
from qd_middleware.predictors import linguistic
from qd_middleware.predictors.evidence import Evidence
from qd_middleware.rerank.signals import expansion_signals
from qd_middleware.strategies.registry import open_plugins
from qd_middleware.strategies.widening import check_text_settings
from qd_middleware.text.language import Language
from qd_middleware.text.terms import Terms
from qd_middleware.util.errors import QdError


@asynccontextmanager
async def open_pipeline(
    settings: Settings,
    transport: Transport | None = None,
    *,
    offline: bool = False,
    private: bool = False,
    candidates: CandidateSource | None = None,
) -> AsyncIterator[Pipeline]:
    """An `offline` pipeline has no deadline, sheds nothing and remembers no decision.

    A `private` one keeps its decisions to itself, and shares only vectors.
    """
    async with AsyncExitStack() as stack:
        transport = transport or await stack.enter_async_context(Upstream(settings.upstream))
        store = await stack.enter_async_context(open_store(settings.cache, settings.state_folder))
        plugins = await stack.enter_async_context(open_plugins(settings))
        profiles, vectors, notices = Profiles(settings, plugins.predictors), None, []
        try:
            embedder = await asyncio.to_thread(Embedder, settings.embedder)
            vectors = Vectors(embedder, store, (os.cpu_count() or 1) if offline else 1)
            stack.push_async_callback(vectors.close)
        except QdError as error:
            notices.append(f"{error} Going on without `semantic`.")
        for index, table in settings.index.items():
            check_text_settings(index, table)
            profile = profiles.of(index)
            _check_rules(index, set(table.routes), profile.model)
            notices += await _load_parser(profile.model)
            if not offline:
                await _warm_up(profile.language, store, vectors)
        decisions = None if offline else MemoryStore() if private else store
        cluster = Cluster(transport, pauses=not offline)
        reader = Reader(
            settings, cluster, profiles, plugins, vectors, decisions, candidates or Probe()
        )
        stack.push_async_callback(reader.writes.finish)
        # Otherwise the first search of an index that only a pattern names would lack its snapshot.
        for index in dict.fromkeys([*settings.index, *(() if offline else profiles.warmed())]):
            await asyncio.to_thread(reader.snapshot, index, wait=True)
        if not (vectors or offline or settings.embedder.model == "none"):
            adopting = asyncio.create_task(adopt_embedder(reader, store, notices, notices[0]))
            stack.push_async_callback(asyncio.wait, [adopting])
            stack.callback(adopting.cancel)
        yield Pipeline(reader, transport, notices)


@asynccontextmanager
async def open_offline(settings: Settings) -> AsyncIterator[Pipeline]:
    """An offline pipeline on connections of its own, which waits out a busy cluster."""
    async with (
        Upstream(settings.upstream) as upstream,
        open_pipeline(settings, RetryingTransport(upstream), offline=True) as pipeline,
    ):
        yield pipeline


async def _warm_up(language: Language, store: Store, vectors: Vectors | None) -> None:
    """Load the tables, open the caches, start the threads and trigger NumPy's own late imports."""
    language.dictionary.prepare()
    await store.vectors([bytes(16)])
    await store.decision(bytes(16))
    evidence = Evidence("ready steady", language, np.array([2.0, 1.0]))
    evidence.terms = Terms(evidence.text, ["ready and steady", "steady"], language)
    expansion_signals(evidence, evidence.scores)
    if vectors:
        await vectors.query(evidence.text)


async def _load_parser(model: Model) -> list[str]:
    """Load spaCy if the model needs it, and return a notice if that fails."""
    try:
        if set(model.predictors) & set(linguistic.FEATURES):
            await asyncio.to_thread(linguistic.analyze, "ready")
    except QdError as error:
        return [str(error)]
    return []


def _check_rules(index: str, classes_in_rules: set[str], model: Model) -> None:
    if unknown := classes_in_rules - {*model.classes, "*"}:
        raise QdError(
            f'[index."{index}".routes]: the model has no class "{min(unknown)}". '
            f"Its classes are {', '.join(model.classes)}."
        )
