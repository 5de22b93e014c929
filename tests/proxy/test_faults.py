"""A cluster, a disk or a process goes wrong: no hang, no write sent twice, no request dropped."""

import asyncio
import http.client
import json
import os
import resource
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import psutil
import pytest

from benchmarks.serving import serving
from qd_middleware.config.settings import Settings, UpstreamSettings
from qd_middleware.difficulty.model import Model
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.http.upstream import Upstream
from qd_middleware.local.engine import local_engine
from qd_middleware.proxy.client import ClientConnection
from qd_middleware.proxy.handler import Handler
from qd_middleware.util.files import write_atomically
from qd_middleware.util.processes import free_port
from tests.proxy.talk import (
    NO_EMBEDDER,
    Exchange,
    call,
    connect,
    encode,
    eventually,
    match,
    read_reply,
    running_node,
)

ALWAYS = (("X-QD-Mode", "always"),)


def assert_own_error(reply, status, kind):
    assert (reply.status, reply.json["status"]) == (status, status)
    assert reply.json["error"]["type"] == reply.json["error"]["root_cause"][0]["type"] == kind


def workers(proxy):
    return psutil.Process(proxy.process.pid).children()


def test_a_killed_engine_gives_502_until_it_is_back(tmp_path):
    port = free_port()
    search = ("POST", "/docs/_search", match("solar"))
    url = f"http://127.0.0.1:{port}"
    with serving(url, "--index", "docs", "--no-check", config=NO_EMBEDDER) as proxy:
        for _ in ("first start", "restart"):
            assert_own_error(call(proxy.url, *search), 502, "qd_upstream_unreachable")
            with local_engine(port, heap="256m") as engine:
                call(proxy.url, "PUT", "/docs/_doc/1?refresh", {"text": "solar"})
                assert call(proxy.url, *search).ids == ["1"]
                with closing(connect(proxy.url)) as waiting:
                    waiting.sendall(encode("GET", "/_cluster/health?wait_for_nodes=2"))
                    call(proxy.url, "GET", "/")
                    os.killpg(engine.process.pid, signal.SIGKILL)
                    assert_own_error(read_reply(waiting), 502, "qd_upstream_unreachable")


@pytest.mark.parametrize(("method", "path"), [("PUT", "_doc/1"), ("POST", "_doc/_search")])
def test_a_write_that_meets_a_dying_connection_is_not_sent_again(tapped, node, docs, method, path):
    call(tapped.url, "GET", "/")
    node.seen.clear()
    node.behave = Exchange.hang_up
    reply = call(tapped.url, method, f"/{docs}/{path}", match("sent once"))
    assert_own_error(reply, 502, "qd_upstream_unreachable")
    assert [seen.body for seen in node.seen].count(json.dumps(match("sent once")).encode()) == 1


def test_a_cut_reply_does_not_pass_for_a_whole_one(tapped, node):
    cut = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n"
    node.behave = lambda exchange: exchange.hang_up(cut)
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        call(tapped.url, "GET", "/")


def test_a_node_that_is_not_http_gives_502(tapped, node):
    node.behave = lambda exchange: exchange.hang_up(b"This is not an HTTP port")
    assert_own_error(call(tapped.url, "GET", "/"), 502, "qd_upstream_unreachable")


@pytest.fixture(scope="module")
def impatient(tap, docs):
    config = f"""{NO_EMBEDDER}
        [upstream]
        timeout_seconds = 1
        [proxy]
        check = false
        relay_seconds = 0.3
        client_seconds = 0.1
    """
    with serving(tap[0].url, "--index", docs, config=config) as proxy:
        yield proxy


@pytest.mark.parametrize("path", ["_search", "_flush"])
def test_a_silent_node_gives_504(impatient, node, docs, path):
    node.behave = Exchange.stall
    reply = call(impatient.url, "POST", f"/{docs}/{path}", match("solar"))
    assert_own_error(reply, 504, "qd_upstream_timeout")


@pytest.mark.parametrize("path", ["_search", "_bulk"])
def test_a_stalled_upload_gives_408(impatient, node, docs, path):
    node.behave = Exchange.stall
    reply = call(impatient.url, "POST", f"/{docs}/{path}", None, [("Content-Length", 9)])
    assert_own_error(reply, 408, "qd_client_timeout")


def test_stalled_headers_give_408(impatient):
    with closing(connect(impatient.url)) as link:
        link.sendall(b"GET / HTTP/1.1\r\nAcc")
        assert_own_error(read_reply(link), 408, "qd_client_timeout")


def test_a_quiet_connection_is_kept(impatient, node):
    with closing(connect(impatient.url)) as link:
        for _ in range(2):
            threading.Event().wait(0.25)
            link.sendall(encode("GET", "/"))
            assert read_reply(link).status == 200


async def test_a_bug_in_the_pipeline_leaves_the_original_result(upstream, docs):
    settings = Settings(upstream=UpstreamSettings((upstream,))).naming(docs)
    live = SimpleNamespace(answer=lambda request: 1 / 0, relayed=lambda status: None)
    search = ("POST", f"/{docs}/_search", match("battery"))
    async with Upstream(settings.upstream) as cluster:
        handler = Handler(cluster, settings)
        handler.live = live
        accept = partial(ClientConnection, handler.handle, set(), settings.proxy)
        serve = asyncio.get_running_loop().create_server
        async with await serve(accept, "127.0.0.1") as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            reply = await asyncio.to_thread(call, url, *search)
    assert (reply.headers["X-QD-Reason"], reply.ids) == ("error", call(upstream, *search).ids)


def test_slow_side_requests_leave_the_original_result(impatient, upstream, node, docs):
    search = ("POST", f"/{docs}/_search", match("turbine noise by the sea"))
    original = json.dumps(search[2]).encode()

    def only_the_original(exchange):
        own = int(exchange.headers["Content-Length"]) == len(original)
        exchange.forward() if own else exchange.stall()

    node.behave = only_the_original
    reply = call(impatient.url, *search, ALWAYS)
    assert (reply.headers["X-QD-Route"], reply.headers["X-QD-Reason"]) == ("pass", "deadline")
    assert reply.ids == call(upstream, *search).ids


@pytest.mark.parametrize("status", [429, 503])
def test_an_overloaded_cluster_gets_each_search_once_and_nothing_else(node, docs, status):
    with serving(node.url, "--index", docs, config=NO_EMBEDDER) as proxy:
        node.answers(status, b'{"error":"busy"}', [("Retry-After", "1")])
        call(proxy.url, "POST", f"/{docs}/_search", match("first"), ALWAYS)
        node.seen.clear()
        reply = call(proxy.url, "POST", f"/{docs}/_search", match("second"), ALWAYS)
    assert (reply.status, reply.json) == (status, {"error": "busy"})
    assert reply.headers["Retry-After"] == "1"
    assert [seen.json for seen in node.seen] == [match("second")]


def test_a_search_that_fails_on_some_shards_is_not_rescued(upstream, make_index):
    good = make_index({f"d{n}": {"text": "solar " + "roof " * n} for n in range(20)})
    numeric = make_index({"x": {"text": 7}})
    search = ("POST", f"/{good},{numeric}/_search", match("solar"))
    config = f'{NO_EMBEDDER}[index."qd-test-*"]\ndeadline_ms = 5000'
    with serving(upstream, config=config) as proxy:
        reply = call(proxy.url, *search, ALWAYS)
    assert reply.json["_shards"]["failed"] == 1
    assert reply.headers["X-QD-Route"] == "pass"
    assert reply.ids == call(upstream, *search).ids


def test_dead_nodes_are_skipped_and_used_again_when_they_return(node, upstream, docs):
    port = free_port()
    others = ("--upstream", node.url, "--index", docs)
    with serving(f"http://127.0.0.1:{port}", *others, config=NO_EMBEDDER) as proxy:
        node.seen.clear()
        statuses = [call(proxy.url, "GET", f"/{docs}/_doc/d{n}").status for n in range(6)]
        assert (statuses, len(node.seen)) == ([200] * 6, 6)
        with running_node(upstream, port) as returned:
            eventually(lambda: call(proxy.url, "GET", "/") and returned.seen)
            returned.seen.clear()
            for _ in range(6):
                call(proxy.url, "GET", "/")
            assert len(returned.seen) == 3


def patient(index):
    return f"[index.{index}]\ndeadline_ms = 20000\n"


def test_a_full_disk_costs_no_search(upstream, docs):
    with serving(upstream, config=patient(docs)) as proxy:
        [worker] = workers(proxy)
        worker.rlimit(resource.RLIMIT_FSIZE, (0, 0))  # Every write to a file now fails.
        for text in ("solar roof cleaning", "heat pump noise"):
            reply = call(proxy.url, "POST", f"/{docs}/_search", match(text), ALWAYS)
            assert "semantic" in reply.headers["X-QD-Route"]
            assert len(reply.ids) == 10
        assert workers(proxy) == [worker]


def test_a_damaged_vector_cache_costs_no_search(upstream, sample_index, sample_state, tmp_path):
    state = shutil.copytree(sample_state, tmp_path / "state")
    files = list(state.rglob("data.mdb"))
    assert files
    for file in files:
        file.write_bytes(b"damaged " * 4096)
    with serving(upstream, state=state, config=patient(sample_index)) as proxy:
        reply = call(proxy.url, "POST", f"/{sample_index}/_search", match("sleep badly"), ALWAYS)
    assert "semantic" in reply.headers["X-QD-Route"]


def test_damaged_models_are_reported_and_done_without(upstream, docs, tmp_path):
    model = Profiles(Settings(state=str(tmp_path))).path(docs, Model)
    write_atomically(model, b'{"format": 1, "cla')
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("damaged")
    config = f'{patient(docs)}[embedder]\nmodel = "{tmp_path}"'
    with serving(upstream, state=tmp_path, config=config) as proxy:
        reply = call(proxy.url, "POST", f"/{docs}/_search", match("solar"), ALWAYS)
        assert "Cannot load the embedder" in proxy.log.read_text()
        assert f"{model} is damaged" in proxy.log.read_text()
    assert reply.headers["X-QD-Class"]
    assert (len(reply.ids), "semantic" in reply.headers["X-QD-Route"]) == (10, False)


def test_a_killed_worker_is_replaced_and_waiting_clients_are_served(tapped):
    [worker] = workers(tapped)
    worker.kill()
    eventually(lambda: worker not in workers(tapped))
    assert call(tapped.url, "GET", "/").status == 200
    assert f"Worker {worker.pid} ended" in tapped.log.read_text()


def test_a_cache_that_crashes_a_worker_is_set_aside(upstream, sample_index, sample_state, tmp_path):
    state = shutil.copytree(sample_state, tmp_path / "state")
    with serving(upstream, state=state, config=patient(sample_index)) as proxy:
        [worker] = workers(proxy)
        worker.send_signal(signal.SIGBUS)
        eventually(lambda: worker not in workers(proxy))
        reply = call(proxy.url, "POST", f"/{sample_index}/_search", match("sleep badly"), ALWAYS)
    assert "semantic" in reply.headers["X-QD-Route"]
    assert list(state.glob("cache.damaged-*/vectors-v1/data.mdb"))


def test_workers_do_not_outlive_a_killed_supervisor(upstream, docs):
    with serving(upstream, "--index", docs, "--workers", 2, config=NO_EMBEDDER) as proxy:
        orphans = workers(proxy)
        proxy.process.kill()
        port = int(proxy.url.rpartition(":")[2])
        assert len(orphans) == 2
        assert eventually(lambda: free_port(port) == port)


def test_sigterm_under_load_drops_no_accepted_request(node, docs):
    def slowly(exchange):
        exchange.read()
        threading.Event().wait(0.2)
        exchange.reply()

    def caller(url):
        """Count replies until the proxy says that it is closing. Any broken request raises."""
        with closing(connect(url)) as link:
            statuses = []
            while True:
                link.sendall(encode("PUT", "/a/_doc/1", {}))
                statuses.append((reply := read_reply(link)).status)
                if reply.headers["Connection"] == "close":
                    return statuses

    with (
        serving(node.url, "--index", docs, "--workers", 2, config=NO_EMBEDDER) as proxy,
        ThreadPoolExecutor(16) as pool,
        closing(connect(proxy.url)) as quiet,
    ):
        node.seen.clear()
        node.behave = slowly
        callers = [pool.submit(caller, proxy.url) for _ in range(16)]
        eventually(lambda: len(node.seen) > 40)
        os.killpg(proxy.process.pid, signal.SIGTERM)  # As systemd does.
        statuses = [status for each in callers for status in each.result()]
        assert statuses == [200] * len(node.seen)
        assert quiet.recv(1) == b""
        assert proxy.process.wait(10) == 0


def test_a_draining_proxy_is_not_ready_and_gives_up_at_its_limit(node, docs):
    config = f"{NO_EMBEDDER}[proxy]\ndrain_seconds = 1"
    with serving(node.url, "--index", docs, config=config) as proxy:
        assert call(proxy.admin, "GET", "/readyz").status == 200
        node.behave = lambda it: it.stall() if it.path == "/stuck" else it.forward()
        with closing(connect(proxy.url)) as link:
            link.sendall(encode("GET", "/stuck"))
            eventually(lambda: node.seen[-1].target == "/stuck")
            proxy.process.terminate()
            eventually(lambda: call(proxy.admin, "GET", "/readyz").status == 503)
            assert proxy.process.wait(10) == 0
        assert "still running after 1 s" in proxy.log.read_text()
