"""Large replies, slow and idle clients, lost connections and a model that does not come."""

import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from benchmarks.serving import serving
from qd_middleware.http.resending import is_repeatable
from qd_middleware.util.processes import free_port
from tests.proxy.talk import (
    JSON,
    NDJSON,
    NO_EMBEDDER,
    Exchange,
    added_megabytes,
    call,
    connect,
    encode,
    eventually,
    match,
    read_to_end,
    running_node,
    without_a_shard,
)

LARGE = json.dumps({"hits": {"hits": []}, "padding": "x" * 20 * 2**20}).encode()
BATCH = b'{"index":"other"}\n{"query":{"match_all":{}}}\n'


def in_chunks(exchange, body):
    exchange.read()
    exchange.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    exchange.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    ("path", "body", "headers"),
    [
        ("_search", match("solar"), ()),
        ("_search", match("solar"), [("X-QD-Mode", "off")]),
        ("_search?scroll=1m", match("solar"), ()),
        ("_msearch", BATCH, NDJSON),
    ],
    ids=["inspected", "off", "scroll", "batch"],
)
def test_large_replies_arrive_whole_and_are_not_all_held(
    tapped, node, docs, path, body, headers, chunked
):
    def behave(exchange):
        if exchange.headers["Accept"]:  # Only side requests have one.
            exchange.forward()
        elif chunked:
            in_chunks(exchange, LARGE)
        else:
            exchange.read()
            exchange.reply(200, LARGE)

    def is_whole(_):
        return call(tapped.url, "POST", f"/{docs}/{path}", body, headers).body == LARGE

    def ask_twelve():
        with ThreadPoolExecutor(12) as pool:
            assert all(pool.map(is_whole, range(12)))

    node.behave = behave
    assert added_megabytes(tapped, ask_twelve) < 120


def padded(exchange, edit=lambda result: None):
    """Make the reply to a caller's search too large to hold."""
    if exchange.headers["Accept"]:
        return exchange.forward()
    result = exchange.ask_engine().json
    edit(result)
    text = json.dumps(result | {"padding": "x" * 17 * 2**20}, separators=(",", ":"))
    return exchange.reply(200, text.encode())


def test_a_search_whose_reply_is_streamed_is_still_rescued(tapped, node, docs):
    node.behave = padded
    reply = call(tapped.url, "POST", f"/{docs}/_search", match("turbinne"))
    assert (reply.headers["X-QD-Query"], reply.total) == ("turbine", 12)


def test_a_streamed_rescue_that_lost_a_shard_is_withdrawn(tapped, node, docs):
    def behave(exchange):
        rewritten = b"battery" in exchange.read().body
        padded(exchange, without_a_shard if rewritten else lambda result: None)

    node.behave = behave
    reply = call(tapped.url, "POST", f"/{docs}/_search", match("batterry"))
    assert (reply.headers["X-QD-Reason"], reply.json["_shards"]["failed"]) == ("rescue_refused", 0)


@pytest.mark.parametrize(
    ("method", "path"),
    [("GET", "_doc/d1"), ("HEAD", ""), ("POST", "_search"), ("POST", "_mget")],
)
def test_a_read_survives_a_pooled_connection_that_the_node_has_dropped(
    tapped, node, docs, method, path
):
    def once_a_connection(exchange):
        used, exchange.used = hasattr(exchange, "used"), True
        exchange.hang_up() if used else (exchange.read(), exchange.reply(200, b""))

    node.behave = once_a_connection
    body = {} if method == "POST" else None
    assert [call(tapped.url, method, f"/{docs}/{path}", body).status for _ in "abc"] == [200] * 3


@pytest.mark.parametrize(
    ("method", "target"),
    [
        ("POST", "/docs/_doc/_search"),
        ("POST", "/docs/_update/_count"),
        ("POST", "/docs/_bulk?x=/_search"),
        ("POST", "/_ingest/_search"),
        ("PUT", "/docs/_search"),
        ("DELETE", "/docs"),
        ("POST", "/_search/scroll"),
        ("GET", "/_search/scroll/abc"),
    ],
)
def test_a_write_or_a_scroll_is_never_repeatable(method, target):
    assert not is_repeatable(method, target)


def test_an_early_refusal_arrives_though_the_node_resets_the_connection(tapped, node):
    node.behave = Exchange.refuse_early
    body = b"x" * 8 * 2**20
    assert {call(tapped.url, "POST", "/_bulk", body).status for _ in range(40)} == {413}


@pytest.fixture(scope="module")
def _narrow(upstream, docs):
    config = f"""{NO_EMBEDDER}
        [upstream]
        max_connections = 4
        queue_seconds = 0.2
        [proxy]
        max_clients = 8
        client_seconds = 2
    """
    with running_node(upstream) as node, serving(node.url, "--index", docs, config=config) as proxy:
        yield proxy, node


@pytest.fixture
def narrow(_narrow):
    _narrow[1].reset()
    return _narrow


def test_a_steady_reader_may_take_longer_than_a_stall_may(narrow, docs):
    proxy, node = narrow
    body = LARGE[: 15 * 2**20]
    node.answers(200, body)
    with closing(connect(proxy.url)) as link, link.makefile("rb") as file:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        link.sendall(encode("POST", f"/{docs}/_search", match("sea"), [("Connection", "close")]))
        pieces = []
        while piece := file.read(2**19):
            pieces.append(piece)
            threading.Event().wait(0.12)
    assert b"".join(pieces).endswith(b"\r\n\r\n" + body)


def test_silent_connections_make_way_for_a_caller(narrow, docs):
    proxy, _ = narrow
    with ExitStack() as stack:
        silent = [stack.enter_context(connect(proxy.url)) for _ in range(30)]
        assert call(proxy.url, "GET", f"/{docs}/_doc/d1").status == 200
        assert silent[0].recv(1) == b""


def test_requests_past_the_cap_on_connections_are_refused_and_later_ones_served(narrow, docs):
    proxy, node = narrow
    node.behave = Exchange.stall
    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(connect(proxy.url)).sendall(encode("GET", "/hung"))
        eventually(lambda: len(node.seen) == 4)
        reply = call(proxy.url, "POST", f"/{docs}/_search", match("solar"))
        assert (reply.status, reply.json["error"]["type"]) == (503, "qd_overloaded")
        assert (len(node.seen), call(proxy.admin, "GET", "/healthz").status) == (4, 200)
    node.behave = Exchange.forward
    eventually(lambda: call(proxy.url, "GET", f"/{docs}/_doc/d1").status == 200)


def test_an_idle_connection_is_closed_without_a_reply(node, docs):
    config = f"{NO_EMBEDDER}[proxy]\nidle_seconds = 0.2"
    with serving(node.url, "--index", docs, config=config) as proxy, connect(proxy.url) as link:
        assert read_to_end(link) == b""


def test_requests_are_relayed_while_a_model_loads(upstream, docs, tmp_path, monkeypatch):
    """The embedder's loader waits for a file, as it would for a silent model hub."""
    arrived = tmp_path / "arrived"
    (tmp_path / "sitecustomize.py").write_text(
        "import os, time\n"
        "from qd_middleware.embedding.embedder import Embedder\n"
        "load = Embedder.__init__\n"
        "def late(*args):\n"
        f"    while not os.path.exists({str(arrived)!r}): time.sleep(0.02)\n"
        "    load(*args)\n"
        "Embedder.__init__ = late\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    listen, admin = (f"127.0.0.1:{free_port()}" for _ in range(2))
    search = (f"http://{listen}", "POST", f"/{docs}/_search", match("turbinne"))

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(admin.partition(":")[2]))) == 0

    def meanwhile():
        try:
            eventually(is_listening, 100)
            probes = [call(f"http://{admin}", "GET", path) for path in ("/healthz", "/readyz")]
            return call(*search), probes
        finally:
            arrived.touch()

    config = f"{NO_EMBEDDER}[index.{docs}]\ndeadline_ms = 20000"
    with ThreadPoolExecutor(1) as pool:
        early = pool.submit(meanwhile)
        with serving(upstream, "--listen", listen, "--admin", admin, config=config) as proxy:
            assert call(*search).total == 12
            assert call(proxy.admin, "GET", "/readyz").json["status"] == "ready"
    relayed, (health, readiness) = early.result()
    assert (relayed.status, relayed.headers["X-QD-Reason"]) == (200, "starting")
    assert health.status == 200
    assert readiness.json["status"] in ("starting", "relaying")


def test_no_side_request_is_out_of_proportion_to_the_search(node, make_index):
    parts = {"type": "nested", "properties": {"id": {"type": "keyword"}}}
    documents = {"d": {"parts": {"id": "id-7", "text": "solar panel"}}}
    index = make_index(documents, {"properties": {"parts": parts}})
    text = " ".join(f"{a}{b}{c}ing" for a in "bcdf" for b in "aeio" for c in "lmnp")
    ids = {"terms": {"parts.id": [f"id-{n}" for n in range(20_000)]}}
    inner = {"bool": {"must": {"match": {"parts.text": f"solar {text}"}}, "filter": ids}}
    body = json.dumps({"query": {"nested": {"path": "parts", "query": inner}}}).encode()
    with serving(node.url, config=f"{NO_EMBEDDER}[index.{index}]\ndeadline_ms = 20000") as proxy:
        reply = call(proxy.url, "POST", f"/{index}/_search", body, [*JSON, ("X-QD-Mode", "always")])
    assert reply.ids == ["d"]
    assert max(len(seen.body) for seen in node.seen) <= 2 * len(body) + 256 * 1024


@pytest.mark.parametrize(
    ("clauses", "reason"),
    [
        ({"should": [match("solar " * 680)["query"]] * 5}, "text_too_long"),
        (
            {"must": match("sea")["query"], "must_not": [{"term": {"n": 1}}] * 2000},
            "too_many_clauses",
        ),
    ],
)
def test_a_search_that_would_take_long_to_read_is_relayed(tapped, node, docs, clauses, reason):
    node.answers()
    reply = call(tapped.url, "POST", f"/{docs}/_search", {"query": {"bool": clauses}})
    assert (reply.headers["X-QD-Reason"], len(node.seen)) == (reason, 1)
