import asyncio
import signal
from contextlib import ExitStack

import pytest
from opensearchpy import OpenSearch

from benchmarks.serving import serving
from qd_middleware.cache.factory import open_shared, open_store
from qd_middleware.cache.fallback import FallbackStore
from qd_middleware.cache.store import CacheFault
from qd_middleware.config.cache import CacheSettings
from qd_middleware.config.settings import Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.indexing.warming import warm_index
from qd_middleware.util.errors import QdError

KEY, OTHER = b"k" * 16, b"o" * 16


async def test_pages_still_agree_when_the_server_dies(server, tmp_path):
    async with open_store(CacheSettings(url=server.url), tmp_path) as store:
        await store.keep_decision(KEY, b"page one", 60)
        server.kill()
        assert await store.decision(KEY) == b"page one"
        assert await store.vectors([KEY]) == [None]


async def test_a_stalled_server_is_not_waited_for(server, tmp_path, caplog):
    async with open_store(CacheSettings(url=server.url), tmp_path) as store, asyncio.timeout(4):
        await store.decision(KEY)
        server.process.send_signal(signal.SIGSTOP)
        for _ in range(200):
            assert await store.keep_decision(KEY, b"mine", 60) == b"mine"
    assert "no answer in 50 ms" in caplog.text


async def test_sharing_resumes_when_the_server_is_back(server, tmp_path):
    now = 0
    async with open_shared(CacheSettings(url=server.url), tmp_path, 5) as shared:
        store = FallbackStore(shared, clock=lambda: now)
        server.kill()
        await store.keep_decision(KEY, b"alone", 60)
        server.start()
        now += 2
        await store.keep_decision(OTHER, b"together", 60)
        assert [await shared.decision(key) for key in (KEY, OTHER)] == [None, b"together"]


async def test_the_password_may_come_from_the_environment(server, tmp_path, monkeypatch):
    server.kill()
    server.start("--requirepass", "secret")
    settings = CacheSettings(url=server.url.replace("redis:", "valkey:"))
    async with open_shared(settings, tmp_path, 5) as store:
        with pytest.raises(CacheFault, match=r"(?i)auth"):
            await store.decision(KEY)
    monkeypatch.setenv("QD_CACHE_PASSWORD", "secret")
    async with open_shared(settings, tmp_path, 5) as store:
        assert await store.keep_decision(KEY, b"in", 60) == b"in"


@pytest.mark.parametrize("url", ["http://:secret@127.0.0.1", "redis://:secret@127.0.0.1:port"])
async def test_a_wrong_url_is_refused_without_its_password(url, tmp_path):
    with pytest.raises(QdError, match="should look like") as refusal:
        async with open_store(CacheSettings(url=url), tmp_path):
            pass
    assert "secret" not in str(refusal.value)


def test_replicas_share_a_decision_and_outlive_the_server(server, upstream, sample_index, cluster):
    def ids(client, text):
        body = {"query": {"match": {"text": text}}}
        return [hit["_id"] for hit in client.search(index=sample_index, body=body)["hits"]["hits"]]

    def searches():
        return cluster.indices.stats(index=sample_index)["_all"]["total"]["search"]["query_total"]

    config = f"""
        cache = {{url = "{server.url}", timeout_ms = 2000}}
        index.{sample_index}.deadline_ms = 20000
    """
    with ExitStack() as stack:
        replicas = [stack.enter_context(serving(upstream, config=config)) for _ in range(2)]
        one, other = (stack.enter_context(OpenSearch(each.url, timeout=30)) for each in replicas)
        corrected = ids(one, "earthqauke")
        before = searches()
        assert ids(other, "earthqauke") == corrected != []
        assert searches() == before + 1
        server.kill()
        assert ids(other, "volcanno") == ["earth-4"]


async def test_warming_stops_when_the_server_is_lost(upstream, sample_index, server):
    server.kill()
    settings = Settings(upstream=UpstreamSettings((upstream,)), cache=CacheSettings(url=server.url))
    with pytest.raises(QdError, match=r"cache\.url"):
        await warm_index(settings, sample_index)
