"""Probes, metrics, and who may use the admin port."""

import json
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.serving import serving
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.messages import Reply, header
from qd_middleware.http.upstream import Upstream
from qd_middleware.proxy.admin import admin_app
from qd_middleware.util.errors import ClusterUnreachable


@asynccontextmanager
async def admin(live, remote=None):
    """`remote` is the address that requests seem to come from."""

    @web.middleware
    async def relocate(request, handler):
        return await handler(request.clone(remote=remote) if remote else request)

    app = admin_app(live)
    app.middlewares.insert(0, relocate)
    async with TestClient(TestServer(app)) as client:
        yield client


def total(text, name, **labels):
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


async def test_metrics_count_what_was_decided(live_pipeline, search, sample_index):
    async with live_pipeline() as live, admin(live) as client:
        await live.answer(search())
        await live.answer(search(x_qd_mode="off"))
        live.relayed(404)
        text = await (await client.get("/metrics")).text()
    assert total(text, "qd_searches_total", index=sample_index) == 2
    assert total(text, "qd_searches_total", route="pass") == 1
    assert total(text, "qd_reasons_total", reason="off") == 1
    assert total(text, "qd_requests_total", kind="relayed", status="404") == 1
    assert total(text, "qd_added_seconds_count", rescued="true") == 1
    assert total(text, "qd_added_seconds_bucket", rescued="false", le="0.0005") == 1
    assert total(text, "qd_difficulty_count") == 1


def test_two_workers_share_their_counts_and_one_log(upstream, sample_index, search, tmp_path):
    config = f'embedder.model = "none"\nlive.log = "{tmp_path}/log"'
    with serving(upstream, "--index", sample_index, "--workers", "2", config=config) as proxy:

        def send(number):
            request = search(f"coffee {number}")
            sent = urllib.request.Request(
                proxy.url + request.target, request.body, dict(request.headers)
            )
            urllib.request.urlopen(sent).close()

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(send, range(60)))
        counts = [0]
        while counts[-5:] != [60] * 5 and len(counts) < 100:
            time.sleep(0.1)
            with urllib.request.urlopen(f"{proxy.admin}/metrics") as reply:
                counts.append(total(reply.read().decode(), "qd_searches_total"))
    assert counts == sorted(counts)
    assert counts[-1] == 60
    logged = [json.loads(line)["text"] for line in (tmp_path / "log").read_text().splitlines()]
    assert sorted(logged) == sorted(f"coffee {number}" for number in range(60))


async def test_a_worker_that_has_gone_still_counts(live_pipeline, search, tmp_path):
    async with live_pipeline(shared=tmp_path) as gone:
        await gone.answer(search())
    async with live_pipeline(shared=tmp_path) as live, admin(live) as client:
        await live.answer(search())
        assert total(await (await client.get("/metrics")).text(), "qd_searches_total") == 2
        activity = await (await client.get("/activity")).json()
    assert [query["text"] for query in activity["recent"]] == ["earthqauke"]


async def test_recent_queries_can_be_turned_off(live_pipeline, search):
    async with live_pipeline(recent_queries=0) as live, admin(live) as client:
        await live.answer(search())
        assert "earthqauke" not in await (await client.get("/activity")).text()


async def test_a_draining_proxy_is_healthy_and_not_ready(live_pipeline):
    async with live_pipeline() as live, admin(live) as client:
        assert (await client.get("/readyz")).status == 200
        live.draining = True
        assert [(await client.get(path)).status for path in ("/healthz", "/readyz")] == [200, 503]


async def test_it_is_not_ready_without_its_cluster(live_pipeline):
    class Down:
        async def send(self, request):
            raise ClusterUnreachable("down")

    async with live_pipeline(Down()) as live, admin(live) as client:
        reply = await client.get("/readyz")
        assert (reply.status, (await reply.json())["status"]) == (503, "cluster unreachable")


BROWSER = {"Accept-Language": "en"}
ELSEWHERE = "192.0.2.7"


@pytest.mark.parametrize(
    ("remote", "path", "headers", "status"),
    [
        (None, "/activity", {"Host": "localhost:1"}, 200),
        (None, "/activity", {"Host": "[::1]:1"}, 200),
        (None, "/activity", {"Host": "rebound.example"}, 403),
        (None, "/metrics", {"Host": "rebound.example"}, 403),
        (None, "/activity", {"Origin": "http://localhost:1"}, 403),
        (None, "/activity", {"Origin": "null"}, 403),
        (None, "/activity", {"Sec-Fetch-Site": "same-site"}, 403),
        (None, "/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, 403),
        (None, "/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        (ELSEWHERE, "/activity", {"Host": "localhost"}, 403),
        (ELSEWHERE, "/activity", {"Host": "console.example:1"}, 200),
        (ELSEWHERE, "/metrics", {"Host": "qd:1"}, 200),
        (ELSEWHERE, "/metrics", {"Host": "rebound.example"} | BROWSER, 403),
    ],
)
async def test_who_may_use_the_port(live_pipeline, remote, path, headers, status):
    async with (
        live_pipeline(console_hosts=("console.example",)) as live,
        admin(live, remote) as client,
    ):
        assert (await client.get(path, headers=headers)).status == status


async def test_the_console_searches_named_indices_only(live_pipeline, make_index):
    question = {"index": make_index({"1": {"text": "secret"}}), "text": "secret"}
    async with live_pipeline() as live, admin(live) as client:
        reply = await client.post("/explain", json=question)
        assert "not among the indices" in (await reply.json())["error"]


async def test_the_console_takes_a_whole_search(live_pipeline, search, sample_index):
    question = {"index": sample_index, "text": search().body.decode()}
    async with live_pipeline() as live, admin(live) as client:
        explained = await (await client.post("/explain", json=question)).json()
    assert (explained["before"], bool(explained["after"])) == ([], True)


async def test_the_console_searches_with_the_browsers_credentials(
    live_pipeline, upstream, sample_index, monkeypatch
):
    monkeypatch.setenv("QD_TOKEN", "the proxy's own, which must not be used")
    async with Upstream(UpstreamSettings(urls=(upstream,))) as open_to_all:

        class Secured:
            async def send(self, request):
                if not header(request.headers, "authorization"):
                    return Reply(401)
                return await open_to_all.send(request)

        question = {"index": sample_index, "text": "earthqauke"}
        async with live_pipeline(Secured()) as live, admin(live) as client:
            refused = await client.post("/explain", json=question)
            headers = {"Authorization": "Basic good"}
            explained = await (await client.post("/explain", json=question, headers=headers)).json()
    assert refused.headers["WWW-Authenticate"].startswith("Basic")
    assert explained["after"]
