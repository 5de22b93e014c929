"""The BM25 factor is the engine's own, whatever a gateway does to its headers."""

import asyncio
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from qd_middleware.cluster import bm25
from qd_middleware.cluster.connection import Cluster
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.offline import search_request
from qd_middleware.http.upstream import Upstream
from tests.dsl.reading import read
from tests.proxy.talk import call


class Gateway:
    """It drops the engine's headers."""

    def __init__(self, transport):
        self._transport, self.sent = transport, 0
        self.explains = asyncio.Event()
        self.explains.set()

    async def send(self, request):
        self.sent += 1
        if b'"explain"' in request.body:
            await self.explains.wait()
        return replace(await self._transport.send(request), headers=())


async def factor_after(transport, index, text):
    request = search_request(index, {"query": {"multi_match": {"query": text, "fields": "t*^2.2"}}})
    cluster = Cluster(transport, pauses=False)
    for _ in range(3):
        await cluster.send(request)
        await cluster.settle_scores(read(request))
    return cluster.bm25_factor


@pytest.mark.parametrize("text", ["desk fan", "fan fan"])
async def test_one_side_request_finds_what_the_headers_would_tell(upstream, make_index, text):
    index = make_index({"1": {"title": "desk fan"}})
    async with Upstream(UpstreamSettings((upstream,))) as engine:
        told = await factor_after(engine, index, text)
        assert await factor_after(gateway := Gateway(engine), index, text) == told
    assert gateway.sent == 4


async def test_the_old_scores_are_recognised(upstream, make_index):
    version = call(upstream, "GET", "/_cluster/health").headers.get("X-OpenSearch-Version", "")
    renamed = version.startswith("OpenSearch/3")
    similarity = {"similarity.default.type": "LegacyBM25" if renamed else "BM25"}
    index = make_index({"1": {"title": "desk fan"}}, settings=similarity)
    async with Upstream(UpstreamSettings((upstream,))) as engine:
        assert await factor_after(Gateway(engine), index, "fan") == 2.2


async def test_a_slow_answer_outlives_a_callers_deadline(upstream, make_index):
    index = make_index({"1": {"title": "desk fan"}})
    request = search_request(index, {"query": {"match": {"title": "fan"}}})
    async with Upstream(UpstreamSettings((upstream,))) as engine:
        told = await factor_after(engine, index, "fan")
        cluster = Cluster(gateway := Gateway(engine), pauses=True)
        gateway.explains.clear()
        await cluster.send(request)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(cluster.settle_scores(read(request)), 0.01)
        gateway.explains.set()
        await cluster.settle_scores(read(request))
    assert (cluster.bm25_factor, gateway.sent) == (told, 2)


@pytest.mark.parametrize(("text", "questions"), [("fan", 1), ("nothing", 3)])
async def test_only_an_unanswered_question_is_repeated_and_ever_less_often(
    upstream, make_index, monkeypatch, text, questions
):
    index = make_index({"1": {"title": "desk fan"}})
    request = search_request(index, {"query": {"match": {"title": text}}})
    times = [0, 5, 10, 20, 25, 100_000]
    monkeypatch.setattr(bm25, "time", clock := SimpleNamespace())
    async with Upstream(UpstreamSettings((upstream,))) as engine:
        cluster = Cluster(gateway := Gateway(engine), pauses=False)
        for now in times:
            clock.monotonic = lambda now=now: now
            await cluster.send(request)
            await cluster.settle_scores(read(request))
    assert gateway.sent - len(times) == questions
