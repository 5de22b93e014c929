"""Opening a pipeline, with all done at the start that a search would otherwise wait for."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import numpy as np

from qd_middleware.cache.factory import open_store
from qd_middleware.cache.store import MemoryStore, Store
from qd_middleware.config.settings import Settings
from qd_middleware.difficulty.model import Model
from qd_middleware.embedding.embedder import Embedder
from qd_middleware.embedding.vectors import Vectors
from qd_middleware.http.messages import Transport
from qd_middleware.http.offline import RetryingTransport
from qd_middleware.http.upstream import Upstream
from qd_middleware.pipeline.pipeline import Pipeline
from qd_middleware.predictors import linguistic
from qd_middleware.predictors.evidence import Evidence
from qd_middleware.strategies import expansion
from qd_middleware.text import typos, wordnet
from qd_middleware.text.terms import Terms
from qd_middleware.util.errors import QdError


@asynccontextmanager
async def open_pipeline(
    settings: Settings,
    transport: Transport | None = None,
    *,
    offline: bool = False,
    private: bool = False,
) -> AsyncIterator[Pipeline]:
    """An `offline` pipeline has no deadline, sheds nothing and remembers no decision.

    A `private` one keeps its decisions to itself, and shares only vectors.
    """
    async with AsyncExitStack() as stack:
        transport = transport or await stack.enter_async_context(Upstream(settings.upstream))
        store = await stack.enter_async_context(open_store(settings.cache, settings.state_folder))
        pipeline = Pipeline(settings, transport, MemoryStore() if private else store, offline)
        try:
            embedder = await asyncio.to_thread(Embedder, settings.embedder)
            pipeline.vectors = Vectors(embedder, store, (os.cpu_count() or 1) if offline else 1)
            stack.push_async_callback(pipeline.vectors.close)
        except QdError as error:
            pipeline.notices.append(f"{error} Going on without `semantic`.")
        for index, own in settings.index.items():
            model = pipeline.profiles.of(index).model
            _check_rules(index, set(own.routes), model)
            pipeline.notices += await _load_parser(model)
        if not offline:
            await _rehearse(store, pipeline.vectors)
        stack.push_async_callback(pipeline.finish)
        yield pipeline


@asynccontextmanager
async def open_offline(settings: Settings) -> AsyncIterator[Pipeline]:
    """An offline pipeline on connections of its own, which waits out a busy cluster."""
    async with (
        Upstream(settings.upstream) as upstream,
        open_pipeline(settings, RetryingTransport(upstream), offline=True) as pipeline,
    ):
        yield pipeline


async def _rehearse(store: Store, vectors: Vectors | None) -> None:
    """Load the tables, open the caches, start the threads and trigger NumPy's own late imports."""
    wordnet.is_word("ready")
    typos.prepare()
    await store.vectors([bytes(16)])
    await store.decision(bytes(16))
    evidence = Evidence("ready steady", np.array([2.0, 1.0]))
    evidence.terms = Terms(evidence.text, ["ready and steady", "steady"])
    expansion.signals(evidence, evidence.scores)
    if vectors:
        await vectors.query(evidence.text)


async def _load_parser(model: Model) -> list[str]:
    """If the model needs spaCy. Returns notices."""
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
