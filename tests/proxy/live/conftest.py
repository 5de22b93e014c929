from contextlib import asynccontextmanager

import pytest

from qd_middleware.config.live import LiveSettings
from qd_middleware.config.settings import EmbedderSettings, IndexSettings, Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.messages import Request
from qd_middleware.pipeline.factory import open_pipeline
from qd_middleware.proxy.live import open_live


@pytest.fixture
def going_live(upstream, sample_index):
    """`async with going_live(**live_settings) as live`, over the sample, with no embedder."""

    @asynccontextmanager
    async def going(transport=None, shared=None, **options):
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

    return going


@pytest.fixture
def search(sample_index):
    """By default, a misspelled search: the cluster finds nothing, and a rescue finds something."""

    def request(text="earthqauke", params="", **headers):
        pairs = [(name.replace("_", "-"), value) for name, value in headers.items()]
        body = f'{{"query":{{"match":{{"text":"{text}"}}}}}}'.encode()
        all_headers = (("Content-Type", "application/json"), *pairs)
        return Request("POST", f"/{sample_index}/_search{params}", all_headers, body)

    return request
