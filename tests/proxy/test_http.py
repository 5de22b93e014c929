"""What a node receives and a caller gets, where the real engine cannot show it."""

import gzip
import json
import threading
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.serving import serving
from qd_middleware.config.proxy import ProxySettings
from qd_middleware.proxy.client import ClientConnection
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
    read_reply,
    read_to_end,
)

ALWAYS = (("X-QD-Mode", "always"),)
MEGABYTE = b"x" * 2**20


def test_any_target_and_body_arrive_unchanged(tapped, node):
    node.answers()
    visible = st.characters(min_codepoint=0x21, max_codepoint=0x7E)

    @given(st.text(visible), st.binary() | st.lists(st.binary(min_size=1)))
    def check(path, body):
        assert call(tapped.url, "PUT", f"/{path}", body).status == 200
        whole = b"".join(body) if isinstance(body, list) else body
        assert (node.seen[-1].target, node.seen[-1].body) == (f"/{path}", whole)

    check()


def test_a_request_may_arrive_a_byte_at_a_time(tapped, node):
    node.answers()
    with closing(connect(tapped.url)) as link:
        link.setsockopt(6, 1, 1)  # TCP_NODELAY
        for byte in encode("POST", "/a/_bulk?x=1", [b"one", b"two"], [("X-A", "b c")]):
            link.sendall(bytes([byte]))
        read_reply(link)
    [seen] = node.seen
    assert (seen.target, seen.headers["X-A"], seen.body) == ("/a/_bulk?x=1", "b c", b"onetwo")


def test_only_end_to_end_headers_are_passed_on(tapped, node):
    node.answers()
    per_hop = [("Connection", "X-Hop"), ("X-Hop", "1"), ("Proxy-Authorization", "Basic eA==")]
    call(tapped.url, "GET", "/", None, [("X-A", "1"), *per_hop, ("x-a", "2")])
    host = node.url.removeprefix("http://")
    assert node.seen[0].headers.items() == [("Host", host), ("X-A", "1"), ("x-a", "2")]


def test_a_trailer_never_becomes_a_header(tapped, node):
    node.answers()
    with closing(connect(tapped.url)) as link:
        link.sendall(encode("POST", "/_bulk", [b"x"])[:-2] + b"Authorization: late\r\n\r\n")
        read_reply(link)
        link.sendall(encode("GET", "/"))
        read_reply(link)
    assert [seen.headers["Authorization"] for seen in node.seen] == [None, None]


def test_a_signed_search_keeps_all_that_its_signature_covers(tapped, node, docs):
    node.answers()
    headers = [("Authorization", "AWS4-HMAC-SHA256 Signature=0"), ("Expect", "100-continue")]
    target = f"/{docs},-docs-old/_search"
    reply = call(tapped.url, "POST", target, match("solar"), (*headers, *ALWAYS))
    [seen] = node.seen
    assert (seen.target, seen.json) == (target, match("solar"))
    assert {("Host", "localhost"), *headers} <= set(seen.headers.items())
    assert (reply.headers["X-QD-Route"], reply.headers["X-QD-Reason"]) == ("pass", "signed")


@pytest.mark.parametrize("path", ["_search", "_mget"])
def test_repeated_warnings_and_the_product_header_survive(tapped, node, docs, path):
    added = [("Warning", '299 a "one"'), ("Warning", '299 a "two"'), ("X-Elastic-Product", "E")]
    node.behave = lambda exchange: exchange.forward(added)
    reply = call(tapped.url, "POST", f"/{docs}/{path}", match("solar noise"), ALWAYS)
    assert [item for item in reply.headers.items() if item in added] == added


def test_side_requests_carry_their_own_callers_credentials_alone(tapped, node, docs):
    node.behave = lambda exchange: exchange.forward([("Set-Cookie", "session=node")])
    for secret in ("Basic YW5uOmE=", None, "Basic Ym9iOmI="):
        node.seen.clear()
        headers = [("Authorization", secret), ("Cookie", secret)] if secret else []
        call(tapped.url, "POST", f"/{docs}/_search", match("pump cost"), (*headers, *ALWAYS))
        assert len(node.seen) > 1
        sent = {(seen.headers["Authorization"], seen.headers["Cookie"]) for seen in node.seen}
        assert sent == {(secret, secret)}


def test_the_proxy_never_adds_credentials_from_its_environment(node, docs, monkeypatch):
    monkeypatch.setenv("QD_TOKEN", "operator")
    with serving(node.url, "--index", docs, config=NO_EMBEDDER) as proxy:
        call(proxy.url, "POST", f"/{docs}/_search", match("solar"), ALWAYS)
    assert {seen.headers["Authorization"] for seen in node.seen} == {None}


def test_credentials_stay_out_of_the_log_when_things_fail(tapped, node, docs):
    node.behave = Exchange.hang_up
    call(tapped.url, "POST", f"/{docs}/_search", match("sea"), [("Authorization", "Bearer s3cret")])
    assert "closed the connection" in tapped.log.read_text()
    assert "s3cret" not in tapped.log.read_text()


def test_a_redirect_is_relayed_and_not_followed(tapped, node):
    node.answers(307, headers=[("Location", "/elsewhere")])
    assert call(tapped.url, "GET", "/").headers["Location"] == "/elsewhere"
    assert len(node.seen) == 1


def test_browsers_may_read_the_proxys_headers(tapped, node, docs):
    cors = [("Access-Control-Allow-Origin", "*"), ("Access-Control-Expose-Headers", "X-Own")]
    node.behave = lambda exchange: exchange.forward(cors)
    reply = call(tapped.url, "POST", f"/{docs}/_search", match("wind"))
    exposed = ", ".join(reply.headers.get_all("Access-Control-Expose-Headers")).split(", ")
    assert {"X-Own", "X-QD-Route", "X-QD-Difficulty"} <= set(exposed)


@pytest.mark.parametrize("path", ["_search", "_mget"])
def test_a_client_that_expects_100_is_told_to_continue(proxy, docs, path):
    body = json.dumps(match("solar") if path == "_search" else {"ids": ["d1"]}).encode()
    request = encode("POST", f"/{docs}/{path}", body, [*JSON, ("Expect", "100-continue")])
    with closing(connect(proxy.url)) as link:
        link.sendall(request.removesuffix(body))
        assert link.recv(1000).startswith(b"HTTP/1.1 100 Continue\r\n")
        link.sendall(body)
        assert read_reply(link).status == 200


def test_a_refusal_reaches_a_client_that_is_still_uploading(tapped, node):
    node.behave = lambda exchange: (exchange.reply(401), exchange.read())
    assert call(tapped.url, "POST", "/_bulk", MEGABYTE * 20).status == 401


def test_a_stray_chunk_after_head_reaches_nobody(tapped, node):
    stray = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"
    node.behave = lambda it: it.wfile.write(stray) if it.command == "HEAD" else it.reply(200, b"[]")
    with closing(connect(tapped.url)) as link:
        link.sendall(encode("HEAD", "/a") + encode("GET", "/", None, [("Connection", "close")]))
        first, second, body = read_to_end(link).split(b"\r\n\r\n")
    assert (first[:12], second[:12], body) == (b"HTTP/1.1 200", b"HTTP/1.1 200", b"[]")


@pytest.mark.parametrize(
    "rest", [b"Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n", b"\r\nabc"]
)
@pytest.mark.parametrize("version", [b"1.0", b"1.1"])
def test_a_reply_of_unknown_length_arrives_whole(tapped, node, rest, version):
    node.behave = lambda it: it.hang_up(b"HTTP/1.1 200 OK\r\nConnection: close\r\n" + rest)
    with closing(connect(tapped.url)) as link:
        link.sendall(b"GET / HTTP/%b\r\n\r\n" % version)
        assert read_reply(link).body == b"abc"


@pytest.mark.parametrize("first", [None, b"GET /\r\n\r\n", [b"a\r\n\r\n", b"b"]])
def test_a_pipelined_request_keeps_any_target(tapped, node, first):
    node.answers()
    second = encode("GET", "a/_count?q=café", None, [("Connection", "close")])
    with closing(connect(tapped.url)) as link:
        link.sendall(encode("PUT", "/é", first) + second)
        assert read_to_end(link).count(b"HTTP/1.1 200") == 2
    targets = [seen.target.encode("latin-1").decode() for seen in node.seen]
    assert targets == ["/é", "a/_count?q=café"]


def test_pipelined_requests_are_answered_in_order(tapped, node):
    node.behave = lambda exchange: exchange.reply(200, b"<%b>" % exchange.read().body)
    requests = [encode("PUT", "/", b"%d" % n) for n in range(3)]
    with closing(connect(tapped.url)) as link:
        link.sendall(b"".join(requests) + encode("PUT", "/", b"3", [("Connection", "close")]))
        parts = read_to_end(link).split(b"<")[1:]
    assert [part[:1] for part in parts] == [b"0", b"1", b"2", b"3"]


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"hello\r\n\r\n",
        b"GET /a b HTTP/1.1\r\n\r\n",
        b"POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nxx",
        b"POST / HTTP/1.1\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        b"OPTIONS * HTTP/1.1\r\n\r\n",
        b"GET http://localhost/ HTTP/1.1\r\n\r\n",
        b"GET / HTTP/1.1\r\nX-Long: " + b"x" * (256 * 1024 - 23),
    ],
    ids=[
        "not HTTP",
        "space",
        "two lengths",
        "length and chunks",
        "no path",
        "URL",
        "endless header",
    ],
)
def test_malformed_http_gets_an_error_and_goes_no_further(tapped, node, request_bytes):
    with closing(connect(tapped.url)) as link:
        link.sendall(request_bytes)
        reply = read_reply(link)
    assert (reply.status, reply.json["error"]["type"]) == (400, "qd_malformed_request")
    assert node.seen == []


@pytest.mark.parametrize("path", ["_search", "_forcemerge"])
def test_a_disconnect_cancels_the_upstream_work(tapped, node, docs, path):
    node.behave = Exchange.stall
    with closing(connect(tapped.url)) as link:
        link.sendall(encode("POST", f"/{docs}/{path}", match("abandoned search")))
        eventually(lambda: node.seen)
    assert eventually(lambda: len(node.abandoned) == len(node.seen), seconds=4)


def test_a_search_over_the_limit_says_why_it_was_relayed(tapped, node, docs):
    node.answers()
    reply = call(tapped.url, "POST", f"/{docs}/_search", [MEGABYTE, b"x"], JSON)
    assert (reply.headers["X-QD-Route"], reply.headers["X-QD-Reason"]) == ("pass", "body_too_large")
    assert [seen.body for seen in node.seen] == [MEGABYTE + b"x"]


def pause():
    """Long enough for a proxy without back-pressure to swallow everything."""
    threading.Event().wait(0.5)


@pytest.mark.parametrize(("path", "chunked"), [("_bulk", False), ("_search", True)])
def test_90_mb_to_a_slow_node_adds_under_20_mb(tapped, node, docs, path, chunked):
    node.behave = lambda exchange: (pause(), exchange.read(), exchange.reply())
    body = [MEGABYTE] * 90 if chunked else MEGABYTE * 90
    added = added_megabytes(
        tapped, lambda: call(tapped.url, "POST", f"/{docs}/{path}", body, NDJSON)
    )
    assert len(node.seen[0].body) == 90 * 2**20
    assert added < 20


def test_90_mb_to_a_slow_client_adds_under_20_mb(tapped, node):
    node.answers(200, MEGABYTE * 90)

    def download():
        with closing(connect(tapped.url)) as link:
            link.sendall(encode("GET", "/_cat/indices"))
            pause()
            assert len(read_reply(link).body) == 90 * 2**20

    assert added_megabytes(tapped, download) < 20


def test_a_small_body_that_inflates_hugely_is_relayed_in_bounded_memory(tapped, node, docs):
    node.answers()
    body = gzip.compress(json.dumps(match("solar")).encode() + b" " * 90 * 2**20, compresslevel=1)
    headers = (*JSON, ("Content-Encoding", "gzip"))
    added = added_megabytes(
        tapped, lambda: call(tapped.url, "POST", f"/{docs}/_search", body, headers)
    )
    assert [seen.body for seen in node.seen] == [body]
    assert added < 20


async def test_requests_read_the_same_wherever_packets_are_cut():
    upgrade = [("Connection", "Upgrade"), ("Upgrade", "h2c")]
    sent = [
        ("POST", "/é", [b"a\r\n\r\n", b"b"]),
        ("PUT", "a/b", b"GET / HTTP/1.1\r\n\r\n"),
        ("POST", "/up", b"{}", upgrade),
        ("GET", "/?q=é", None),
    ]
    data = b"".join(encode(*each) for each in sent)
    expected = [("/é", b"a\r\n\r\nb"), ("a/b", sent[1][2]), ("/up", b"{}"), ("/?q=é", b"")]
    for size in range(1, len(data) + 1):
        client = ClientConnection(None, set(), ProxySettings())
        for at in range(0, len(data), size):
            client.data_received(data[at : at + size])
        read = [(m.target.encode("latin-1").decode(), b"".join(m.chunks)) for m in client.arrived]
        assert read == expected
