import gzip

import pytest

from qd_middleware.dsl.abstention import Abstention
from qd_middleware.dsl.msearch import MOST_ITEMS, join, split
from qd_middleware.dsl.plan import Plan
from qd_middleware.http.messages import Request
from tests.dsl.reading import read

NDJSON = (("Content-Type", "application/x-ndjson"),)
SEARCH = '{ "query": {"match": {"text": "dsek\u2028fan"}} }'.encode()


def batch(body, target="/shop/_msearch", headers=NDJSON):
    return Request("POST", target, headers, body)


def test_an_items_header_becomes_its_target():
    head = b'{"index":["a","<b/c>"],"routing":"r 1","preference":7,"ignore_unavailable":true}'
    target = "/shop/_msearch?typed_keys=true&max_concurrent_searches=2"
    items = split(batch(b"%b\r\n%b\r\n\n%b\n" % (head, SEARCH, SEARCH), target))
    assert [item.target for item in items] == [
        "/a,%3Cb%2Fc%3E/_search?typed_keys=true&routing=r+1&preference=7&ignore_unavailable=true",
        "/shop/_search?typed_keys=true",
    ]


def test_an_unknown_header_option_relays_that_item_only():
    first, second = split(batch(b'{"index":"a","scroll":"1m"}\n%b\n{}\n%b\n' % (SEARCH, SEARCH)))
    assert first == Abstention("unsupported_parameter", "a")
    assert read(second).index == "shop"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"", "malformed"),
        (b"{}\n" + SEARCH, "malformed"),
        (b"\n%b\n" % SEARCH, "malformed"),
        (b"{}\n{}\n{}\n", "malformed"),
        (b"{}\n{}\n" * (MOST_ITEMS + 1), "too_many_items"),
    ],
    ids=range(5),
)
def test_a_doubtful_batch_is_relayed_whole(body, reason):
    assert split(batch(body)) == [Abstention(reason, "shop")]


def test_joining_keeps_the_other_items_bytes():
    first = b"{ }\r\n%b\r\n" % SEARCH
    original = batch(gzip.compress(first * 2), headers=(*NDJSON, ("Content-Encoding", "gzip")))
    joined = join(original, {1: read(split(original)[1]).under(Plan(text="desk fan"))})
    assert joined.body.startswith(first + b"{ }\r\n")
    assert b"desk fan" in joined.body
    assert joined.headers == NDJSON
