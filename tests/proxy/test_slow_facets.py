"""Slow facets are computed once, whether or not the search is rescued."""

import json
from types import SimpleNamespace

import pytest

from qd_middleware.candidates import probe
from qd_middleware.cluster import connection
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.offline import search_request
from qd_middleware.http.upstream import Upstream

FACETS = {"indices": {"terms": {"field": "_index"}}}


class Clocked(Upstream):
    """The real engine, on a clock by which a search takes one tick and facets take `ticks`."""

    now, ticks, faceted = 0, 1, 0

    async def send(self, request):
        faceted = json.loads(request.body).get("aggs") == FACETS
        self.faceted += faceted
        self.now += self.ticks if faceted else 1
        return await super().send(request)


@pytest.mark.parametrize(("ticks", "runs"), [([2] * 8, 2), ([9] * 8, 1), ([9] * 8 + [2], 2)])
async def test_a_rescue_runs_facets_twice_only_while_they_are_quick(
    live_pipeline, upstream, sample_index, monkeypatch, ticks, runs
):
    async with Clocked(UpstreamSettings((upstream,))) as engine, live_pipeline(engine) as live:
        for module in (connection, probe):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: engine.now))
        for spaces, engine.ticks in enumerate([*ticks, ticks[-1]]):
            body = {"query": {"match": {"text": "earthqauke" + " " * spaces}}, "aggs": FACETS}
            engine.faceted = 0
            answer = await live.pipeline.answer(search_request(sample_index, body))
            assert answer.decisions[0].route
    assert engine.faceted == runs
