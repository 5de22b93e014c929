"""A first page that the proxy puts together is the one that the cluster would have rendered."""

import gzip
import json

import pytest

from benchmarks.serving import serving
from tests.promises.faults.rig import newcomer
from tests.promises.products import BY_BRAND, KINDS, MAPPINGS, VAGUE, any_word, products, within
from tests.proxy.talk import eventually, running_node

TEXTS = [VAGUE, *list(KINDS.values())[::3], "light for work", "holds water"]
HARD = {"query": any_word(VAGUE)}
HIGHLIGHTS = {"highlight": {"fields": {"body": {}, "title": {"type": "plain"}}}}
SHAPES = {
    "plain": {},
    "facets and highlights": BY_BRAND | HIGHLIGHTS,
    "a chosen facet": BY_BRAND | {"post_filter": {"range": {"price": {"gte": 40}}}},
    "a tie-breaker": {"sort": ["_score", {"sku": "asc"}]},
    "tracked scores": {"sort": ["_score", {"sku": "asc"}], "track_scores": True},
    "no source": {"_source": False, "docvalue_fields": ["price"], "version": True},
    "no total": {"track_total_hits": False},
    "a suggester": {"suggest": {"s": {"text": "lamq", "term": {"field": "title"}}}},
    "twenty hits": {"size": 20},
    "more hits than pins": {"size": 45},
    "every match": {"size": 100},
}


@pytest.fixture(scope="module")
def rig(upstream, make_index, warm, tmp_path_factory):
    """The two indices hold the same text, so both have vectors. Only one has a snapshot."""
    indices = {
        kind: make_index(products(), MAPPINGS, {"number_of_shards": 2})
        for kind in ("snapshot", "probe")
    }
    warm(indices["snapshot"], state := tmp_path_factory.mktemp("first-page"))
    config = '[index."qd-test-*"]\ndeadline_ms = 60000\neffort = 1'
    with (
        running_node(upstream) as node,
        serving(node.url, "--no-check", state=state, config=config) as proxy,
    ):

        def uses_snapshot():
            node.reset()
            newcomer(proxy.url, indices["snapshot"]).send(HARD)
            return all(seen.json.get("size") != 100 for seen in node.seen)

        eventually(uses_snapshot)

        def caller(kind):
            node.reset()
            return newcomer(proxy.url, indices[kind])

        yield node, caller


def timeless(reply):
    return {key: value for key, value in reply.json.items() if key != "took"}


def for_newcomers(node):
    return [seen for seen in node.seen if b'"minimum_should_match":1}},"size"' in seen.body]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["snapshot", "probe"])
def test_it_equals_the_clusters_page_for_the_same_decision(rig, kind, shape):
    node, caller = rig
    reordered = 0
    for text in TEXTS:
        named = {"multi_match": any_word(text)["multi_match"] | {"_name": "box"}}
        for query in (named, within(any_word(text), brand="Halden")):
            user, body = caller(kind), {"query": query} | SHAPES[shape]
            first = user.send(body)
            node.reset()
            again = user.send(body)
            assert (timeless(first), first.route) == (timeless(again), again.route)
            reordered += b'"boosting"' in node.seen[-1].body
    assert reordered >= len(TEXTS)


@pytest.mark.parametrize("kind", ["snapshot", "probe"])
def test_facets_are_computed_once_and_only_the_newcomers_are_fetched(rig, upstream, kind):
    node, caller = rig
    user, body = caller(kind), HARD | BY_BRAND | HIGHLIGHTS
    reply = user.send(body)
    own = newcomer(upstream, user.index).send(body)
    assert sum("aggs" in seen.json and "highlight" in seen.json for seen in node.seen) == 1
    assert node.seen[-1].json["size"] == len(set(reply.ids) - set(own.ids)) > 0


def test_a_page_with_no_newcomer_costs_no_second_search_and_its_walk_holds(rig, upstream):
    node, caller = rig
    user, body = caller("snapshot"), HARD | {"size": 100}
    own = newcomer(upstream, user.index).send(body)
    reply = user.send(body)
    assert [seen.json for seen in node.seen if "size" in seen.json][-1] == body
    assert reply.ids != own.ids
    assert user.send(HARD | {"from": 7, "size": 5}).ids == reply.ids[7:12]


def test_an_aggregation_that_reads_scores_is_left_to_the_cluster(rig):
    reply = rig[1]("snapshot").send(HARD | {"aggs": {"best": {"top_hits": {"size": 10}}}})
    best = reply.json["aggregations"]["best"]["hits"]["hits"]
    assert ("semantic" in reply.route, [hit["_id"] for hit in best]) == (True, reply.ids)


def test_a_compressed_reply_stays_compressed(rig):
    node, caller = rig
    expected, user = caller("snapshot").send(HARD), caller("snapshot")

    def compress(exchange):
        reply = exchange.ask_engine()
        framing = ("content-length", "transfer-encoding")
        headers = [(k, v) for k, v in reply.headers.items() if k.lower() not in framing]
        exchange.reply(200, gzip.compress(reply.body), [*headers, ("Content-Encoding", "gzip")])

    node.behave = compress
    reply = user.send(HARD, headers=[("Accept-Encoding", "gzip")])
    assert for_newcomers(node)
    assert json.loads(gzip.decompress(reply.body))["hits"] == expected.json["hits"]


def test_newcomers_that_come_with_other_scores_leave_the_page_to_the_cluster(rig):
    node, caller = rig
    expected, user = caller("snapshot").send(HARD), caller("snapshot")

    def rescore(result):
        for hit in result["hits"]["hits"]:
            hit["_score"] = 1000.0

    def behave(exchange):
        edited = exchange.read() in for_newcomers(node)
        exchange.forward_edited(rescore) if edited else exchange.forward()

    node.behave = behave
    assert user.send(HARD).json["hits"] == expected.json["hits"]
    assert for_newcomers(node)
