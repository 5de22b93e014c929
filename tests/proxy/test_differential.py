"""Each request goes to the engine directly and through the proxy, and the replies must agree.

QD_TEST_VERSION=2.19.1 runs it on the older engine, QD_TEST_ELASTICSEARCH on Elasticsearch, and
QD_TEST_UPSTREAM on any other.
"""

import gzip
import json
import re
import zlib
from contextlib import closing

import pytest

from tests.proxy.talk import JSON, NDJSON, call, connect, encode, match, read_reply

TEXT = match("solar panel efficiency")
RAW = json.dumps(TEXT).encode()
TERM = {"query": {"term": {"n": 3}}}
SEARCH = "/INDEX/_search"
OBSERVE = (("X-QD-Mode", "observe"),)
ALWAYS = (("X-QD-Mode", "always"),)
# {"query": {"match": {"text": "solar"}}}
CBOR = b"\xa1equery\xa1ematch\xa1dtextesolar"
SMILE = b":)\n\x00\xfa\x84query\xfa\x84match\xfa\x83textDsolar\xfb\xfb\xfb"
SIGNATURE = "AWS4-HMAC-SHA256 Credential=x/20260101/r/es/aws4_request, Signature=00"
NEGATED = {"bool": {"must_not": {"bool": {"must_not": TEXT["query"]}}}}


def lines(*items):
    return b"".join(json.dumps(item).encode() + b"\n" for item in items)


def vendor(name, version):
    media_type = f"application/vnd.{name}+json; compatible-with={version}"
    return ("Accept", media_type), ("Content-Type", media_type)


# Never rescued, even when the caller asks for a rescue.
RELAYED = {
    "root": ("GET", "/"),
    "head": ("HEAD", "/INDEX"),
    "head of a missing index": ("HEAD", "/INDEX-missing"),
    "head of a search": ("HEAD", SEARCH),
    "options": ("OPTIONS", SEARCH),
    "wrong method": ("PATCH", SEARCH),
    "document": ("GET", "/INDEX/_doc/d1?pretty"),
    "document named _search": ("GET", "/INDEX/_doc/_search"),
    "dots as an id": ("GET", "/INDEX/_doc/%2E%2E"),
    "escapes in an id": ("GET", "/INDEX/_doc/a%2Fb%20c+d"),
    "broken escape": ("GET", "/INDEX/_doc/%zz"),
    "double slash": ("POST", "/" + SEARCH, TEXT),
    "no leading slash": ("GET", "INDEX/_doc/d1"),
    "escaped underscore": ("POST", "/INDEX/%5Fsearch", TEXT),
    "date math": ("GET", "/%3CINDEX-%7Bnow%2Fy%7Byyyy%7D%7D%3E/_search"),
    "unescaped UTF-8": ("GET", "/INDEX/_validate/query?explain&q=text:café"),
    "long request line": ("GET", "/INDEX/_doc/" + "x" * 5000),
    "text table": ("GET", "/_cat/indices/INDEX?v&h=index,pri"),
    "mapping": ("GET", "/INDEX/_mapping"),
    "no body": ("GET", SEARCH),
    "empty body": ("POST", SEARCH, b""),
    "term": ("POST", SEARCH, TERM),
    "missing index": ("POST", "/INDEX-missing/_search", TEXT),
    "unknown parameter": ("POST", SEARCH + "?colour=red", TEXT),
    "unknown key": ("POST", SEARCH, TEXT | {"colour": "red"}),
    "cut JSON": ("POST", SEARCH, RAW[:-3], JSON),
    "trailing content": ("POST", SEARCH, RAW + b"{}", JSON),
    "duplicate keys": ("POST", SEARCH, b'{"size":1,"size":2,' + RAW[1:], JSON),
    "deep nesting": ("POST", SEARCH, b'{"colour":' + b"[" * 5000 + b"]" * 5000 + b"}", JSON),
    "no media type": ("POST", SEARCH, RAW),
    "form": ("POST", SEARCH, RAW, [("Content-Type", "application/x-www-form-urlencoded")]),
    "CBOR": ("POST", SEARCH + "?filter_path=hits", CBOR, [("Content-Type", "application/cbor")]),
    "SMILE": ("POST", SEARCH + "?filter_path=hits", SMILE, [("Content-Type", "application/smile")]),
    "damaged gzip": (
        "POST",
        SEARCH,
        gzip.compress(RAW)[:20],
        [*JSON, ("Content-Encoding", "gzip")],
    ),
    "scroll": ("POST", SEARCH + "?scroll=5s&filter_path=hits", TEXT),
    "search_after": ("POST", SEARCH, TEXT | {"sort": ["n"], "search_after": [3]}),
    "min_score": ("POST", SEARCH, TEXT | {"min_score": 1}),
    "retriever": ("POST", SEARCH, {"retriever": {"standard": TEXT}}),
    "knn": ("POST", SEARCH, TEXT | {"knn": {"field": "v", "query_vector": [1], "k": 1}}),
    "template": ("POST", SEARCH + "/template", {"source": match("{{q}}"), "params": {"q": "sea"}}),
    "async search": ("POST", "/INDEX/_async_search?keep_alive=x", TEXT),
    "double negation": ("POST", SEARCH, {"query": NEGATED}),
    "signed": ("POST", SEARCH, TEXT, [("Authorization", SIGNATURE)]),
    "over the limit": ("POST", SEARCH, RAW + b" " * 1_100_000, JSON),
    "over the limit in chunks": ("POST", SEARCH, [RAW, *[b" " * 100_000] * 11], JSON),
    "batch without its last newline": ("POST", "/INDEX/_msearch", lines({}, TEXT)[:-1], NDJSON),
    "batch with a malformed item": ("POST", "/INDEX/_msearch", lines({}, TEXT, {}, [1]), NDJSON),
}

# Text searches, which the proxy reads and may rescue.
INSPECTED = {
    "POST": ("POST", SEARCH, TEXT),
    "GET with a body": ("GET", SEARCH, TEXT),
    "trailing slash": ("POST", SEARCH + "/", TEXT),
    "in the URL": ("GET", SEARCH + "?q=solar+panel;size=3"),
    "pattern with an exclusion": ("POST", "/INDEX*,-INDEX-old/_search", TEXT),
    "pretty": ("POST", SEARCH + "?pretty", TEXT),
    "YAML reply": ("POST", SEARCH + "?format=yaml", TEXT),
    "filter_path": ("POST", SEARCH + "?filter_path=nothing", TEXT),
    "no totals": ("POST", SEARCH, TEXT | {"track_total_hits": False}),
    "facets": ("POST", SEARCH + "?typed_keys", TEXT | {"aggs": {"m": {"max": {"field": "n"}}}}),
    "count": ("POST", "/INDEX/_count", TEXT),
    "comment": ("POST", SEARCH, b"/* box */" + RAW, JSON),
    "byte order mark": ("POST", SEARCH, b"\xef\xbb\xbf" + RAW, JSON),
    "UTF-16": ("POST", SEARCH, RAW.decode().encode("utf-16"), JSON),
    "lone surrogate": ("POST", SEARCH, match("solar \ud800")),
    "many words": ("POST", SEARCH, match(" ".join(f"w{n}" for n in range(900)))),
    "chunked": ("GET", SEARCH, [RAW[:9], RAW[9:]], JSON),
    "expect": ("POST", SEARCH, TEXT, [("Expect", "100-continue")]),
    "gzip request": ("POST", SEARCH, gzip.compress(RAW), [*JSON, ("Content-Encoding", "gzip")]),
    "deflate": ("POST", SEARCH, zlib.compress(RAW), [*JSON, ("Content-Encoding", "deflate")]),
    "gzip reply": ("POST", SEARCH, TEXT, [("Accept-Encoding", "gzip")]),
    "opaque id": ("POST", SEARCH, TEXT, [("X-Opaque-Id", "web-1")]),
    "upgrade offer": ("POST", SEARCH, TEXT, [("Connection", "Upgrade"), ("Upgrade", "x")]),
    "OpenSearch media type": ("POST", SEARCH, TEXT, vendor("opensearch", 7)),
    **{
        f"Elastic {n} media type": ("POST", SEARCH, TEXT, vendor("elasticsearch", n)) for n in "789"
    },
    "batch with a missing index": (
        "POST",
        "/INDEX/_msearch",
        lines({"index": "qd-missing", "ignore_unavailable": True, "preference": 1}, TEXT, {}, TEXT),
        NDJSON,
    ),
}


def comparable(reply):
    """All but the engine's timing, the framing and what the proxy declares."""
    zipped = reply.headers["Content-Encoding"] == "gzip"
    body = re.sub(
        rb'(took"? ?: ?)\d+', rb"\1", gzip.decompress(reply.body) if zipped else reply.body
    )
    own = ("x-qd-", "connection", "transfer-encoding", *(("content-length",) if reply.body else ()))
    headers = [(name.lower(), value) for name, value in reply.headers.items()]
    return reply.status, sorted(item for item in headers if not item[0].startswith(own)), body


def send(url, index, method, target, body=None, headers=(), *, mode=()):
    return call(url, method, target.replace("INDEX", index), body, (*headers, *mode))


def rescued(reply):
    return set(reply.headers.get("X-QD-Route", "pass").split(";")) != {"pass"}


@pytest.mark.parametrize("name", RELAYED)
def test_what_is_relayed_gets_the_engines_reply(upstream, proxy, docs, name):
    proxied = send(proxy.url, docs, *RELAYED[name], mode=ALWAYS)
    assert comparable(proxied) == comparable(send(upstream, docs, *RELAYED[name]))
    assert not rescued(proxied)


@pytest.mark.parametrize("name", INSPECTED)
def test_an_observed_search_gets_the_engines_reply(upstream, proxy, docs, name):
    proxied = send(proxy.url, docs, *INSPECTED[name], mode=OBSERVE)
    assert comparable(proxied) == comparable(send(upstream, docs, *INSPECTED[name]))
    assert not rescued(proxied)


@pytest.mark.parametrize("name", INSPECTED)
def test_only_a_declared_rescue_changes_a_body(upstream, proxy, docs, name):
    proxied = send(proxy.url, docs, *INSPECTED[name], mode=ALWAYS)
    same = slice(2 if rescued(proxied) else 3)
    assert comparable(proxied)[same] == comparable(send(upstream, docs, *INSPECTED[name]))[same]


@pytest.mark.parametrize("name", ["GET with a body", "chunked", "gzip request", "gzip reply"])
def test_framing_does_not_change_a_rescue(proxy, docs, name):
    plain = send(proxy.url, docs, *INSPECTED["POST"], mode=ALWAYS)
    framed = send(proxy.url, docs, *INSPECTED[name], mode=ALWAYS)
    assert rescued(plain)
    assert comparable(framed)[2] == comparable(plain)[2]


def test_writes_have_the_same_effect(upstream, proxy, index_name):
    source = b'{"price": 1.10, /* kept */ "text": "' + b"x" * 2048 + b'"}'
    script = [
        ("PUT", "/INDEX", {"settings": {"number_of_replicas": 0}}),
        ("PUT", "/INDEX/_doc/a%2Bb", source, [*JSON, ("Expect", "100-continue")]),
        ("GET", "/INDEX/_doc/a%2Bb"),
        ("PUT", "/INDEX/_doc/%2E%2E", [b'{"a"', b":1}"], JSON),
        ("DELETE", "/INDEX/_doc/%2E%2E"),
        ("POST", "/INDEX/_bulk?refresh", lines({"create": {"_id": "1"}}, {"text": "é"}), NDJSON),
        ("GET", SEARCH),
        ("DELETE", "/INDEX"),
    ]
    name = index_name()
    direct = [comparable(send(upstream, name, *step)) for step in script]
    assert [status for status, _, _ in direct] == [200, 201, 200, 201, 200, 200, 200, 200]
    assert [comparable(send(proxy.url, name, *step)) for step in script] == direct


def test_one_connection_stays_in_step_across_framings(upstream, proxy, docs):
    script = [
        ("POST", f"/{docs}/_count", [RAW[:5], RAW[5:]], (*JSON, *OBSERVE)),
        ("POST", f"/{docs}/_mget", [b'{"ids":', b'["d1"]}'], JSON),
        ("HEAD", f"/{docs}"),
        ("GET", "/"),
    ]

    def replies(url):
        with closing(connect(url)) as link:
            for step in script:
                link.sendall(encode(*step))
                yield comparable(read_reply(link, step[0]))

    assert list(replies(proxy.url)) == list(replies(upstream))


def test_an_oversize_upload_is_refused_before_it_is_sent(upstream, proxy):
    headers = (*NDJSON, ("Content-Length", 2**30), ("Expect", "100-continue"))
    statuses = [call(url, "POST", "/_bulk", None, headers).status for url in (upstream, proxy.url)]
    assert statuses == [413, 413]
