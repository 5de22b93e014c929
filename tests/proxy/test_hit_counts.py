"""Hits before and after, in the decision log and the metrics."""

import json

import pytest

from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.messages import Request
from qd_middleware.http.upstream import Upstream
from qd_middleware.proxy.metrics import exposition
from tests.proxy.talk import NDJSON
from tests.proxy.test_admin import total


@pytest.fixture
def logged(live_pipeline, tmp_path):
    async def run(*requests, **settings):
        async with live_pipeline(log=str(tmp_path / "log"), **settings) as live:
            for request in requests:
                await live.answer(request)
        entries = map(json.loads, (tmp_path / "log").read_text().splitlines())
        return [(entry.get("hits_before"), entry.get("hits_after")) for entry in entries]

    return run


@pytest.fixture
def hits(cluster, sample_index):
    count = cluster.count(index=sample_index, body={"query": {"match": {"text": "earthquake"}}})
    assert count["count"] > 1
    return count["count"]


@pytest.mark.parametrize("params", ["", "?size=1", "?pretty", "?rest_total_hits_as_int=true"])
@pytest.mark.parametrize("encoding", ["identity", "gzip"])
async def test_a_rescue_its_repeat_and_an_untouched_search(logged, search, hits, params, encoding):
    texts = ("earthqauke", "earthqauke", "earthquake")
    requests = [search(text, params, accept_encoding=encoding) for text in texts]
    assert await logged(*requests) == [(0, hits), (0, hits), (hits, hits)]


async def test_each_item_of_a_batch_is_counted(logged, search, sample_index, hits):
    batch = b"".join(b"{}\n%s\n" % search(text).body for text in ("earthqauke", "zzzzqq"))
    request = Request("POST", f"/{sample_index}/_msearch", NDJSON, batch)
    assert await logged(request) == [(0, hits), (0, 0)]


async def test_a_reply_that_hides_its_hits_is_not_taken_for_an_empty_one(logged, search):
    assert await logged(search("earthquake", "?filter_path=took")) == [(None, None)]


async def test_a_shadow_rescue_has_no_count(logged, search):
    assert await logged(search(), shadow=True) == [(0, None)]


async def test_a_split_shows_each_arms_zero_hit_rate(live_pipeline, search):
    async with live_pipeline(split_header="X-User") as live:
        arms = [dict((await live.answer(search(x_user=str(n))))[1])["X-QD-Arm"] for n in range(8)]
        text = exposition(live.activity.of_all_workers()).decode()
    results = "qd_results_total"
    assert total(text, results, arm="control", after="none") == arms.count("control") > 0
    rescued = total(text, results, arm="treatment", before="none", after="some")
    assert rescued == arms.count("treatment") > 0


async def test_counting_sends_no_search(live_pipeline, search, upstream):
    sent = []
    async with Upstream(UpstreamSettings(urls=(upstream,))) as engine:

        class Tap:
            async def send(self, request):
                sent.append(request)
                return await engine.send(request)

        async with live_pipeline(Tap()) as live:
            await live.answer(search(x_qd_mode="off"))
    assert len(sent) == live.activity.counts["results", *_labels(live), "none", "none"] == 1


def _labels(live):
    return next(iter(live.pipeline.settings.index)), ""
