import itertools
from contextlib import asynccontextmanager

import pytest

from benchmarks.serving import serving
from qd_middleware.config.live import LiveSettings
from qd_middleware.config.settings import EmbedderSettings, IndexSettings, Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.messages import Request
from qd_middleware.pipeline.factory import open_pipeline
from qd_middleware.proxy.live import open_live
from tests.proxy.talk import NO_EMBEDDER
from tests.proxy.tapping import node, tapped, tapping  # noqa: F401


@pytest.fixture(scope="session")
def docs(make_index):
    """Sixty short documents on three shards."""
    kinds = ["solar panel", "wind turbine", "heat pump", "solar roof", "battery pack"]
    topics = ["efficiency", "cleaning and repair", "cost in winter", "noise at night"]
    places = ["on farms", "in the city", "by the sea"]
    texts = map(" ".join, itertools.product(kinds, topics, places))
    sources = {f"d{n}": {"text": text, "n": n} for n, text in enumerate(texts)}
    return make_index(sources, settings={"number_of_shards": 3})


@pytest.fixture(scope="session")
def proxy(upstream, docs):
    """Straight to the engine, with time enough to finish every rescue."""
    with serving(upstream, config=f'[index."{docs}*"]\ndeadline_ms = 20000') as running:
        yield running


@pytest.fixture(scope="session")
def tap(upstream, docs):
    with tapping(upstream, f"{NO_EMBEDDER}[index.{docs}]\ndeadline_ms = 5000\n") as both:
        yield both


@pytest.fixture
def live_pipeline(upstream, sample_index):
    """`async with live_pipeline(**live_settings) as live`, over the sample, with no embedder."""

    @asynccontextmanager
    async def open_(transport=None, shared=None, **options):
        settings = Settings(
            upstream=UpstreamSettings(urls=(upstream,)),
            embedder=EmbedderSettings("none"),
            live=LiveSettings(**options),
            index={sample_index: IndexSettings(deadline_ms=30_000)},
        )
        async with (
            open_pipeline(settings, transport) as pipeline,
            open_live(pipeline, shared) as live,
        ):
            yield live

    return open_


@pytest.fixture
def search(sample_index):
    """By default, a misspelled search: the cluster finds nothing, and a rescue finds something."""

    def request(text="earthqauke", params="", **headers):
        pairs = [(name.replace("_", "-"), value) for name, value in headers.items()]
        body = f'{{"query":{{"match":{{"text":"{text}"}}}}}}'.encode()
        all_headers = (("Content-Type", "application/json"), *pairs)
        return Request("POST", f"/{sample_index}/_search{params}", all_headers, body)

    return request
