"""Clusters on which a side search would mislead, or do harm."""

import json
import os
import socket
import uuid

import pytest

from tests.promises.caller import Caller
from tests.promises.faults.rig import ALWAYS, HARD, TYPO, newcomer, search
from tests.promises.products import MAPPINGS, VAGUE, all_words, products


@pytest.fixture
def remote(cluster):
    """`remote(up)` links the engine to itself as the remote cluster "far", or cuts the link."""
    [info] = cluster.nodes.info(metric="transport")["nodes"].values()

    def put(**values):
        named = {f"cluster.remote.far.{name}": value for name, value in values.items()}
        cluster.cluster.put_settings(body={"transient": named})

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        addresses = {
            True: info["transport"]["publish_address"],
            False: f"127.0.0.1:{deaf.getsockname()[1]}",
        }
        yield lambda up: put(mode="proxy", proxy_address=addresses[up], skip_unavailable=True)
        put(mode=None, proxy_address=None, skip_unavailable=None)


@pytest.mark.skipif("QD_TEST_UPSTREAM" in os.environ, reason="It changes the cluster's settings.")
def test_a_word_that_a_skipped_cluster_holds_is_not_corrected(url, store, make_index, remote):
    abroad = make_index({"g": {"title": "Gardn hose", "body": "A hose by Gardn."}}, MAPPINGS)
    me, body = newcomer(url, f"{store},far:{abroad}"), search(all_words("gardn hose"))
    remote(up=False)
    partial = me.send(body)
    assert (partial.json["_clusters"]["skipped"], partial.route, partial.ids) == (1, "pass", [])
    remote(up=True)
    assert me.send(body).ids == ["g"]


@pytest.mark.parametrize("body", [TYPO, HARD, HARD | {"from": 10}], ids=["typo", "hard", "page 2"])
def test_a_kerberos_token_is_spent_on_the_callers_own_search(node, url, store, engine, body):
    """The node stands in for a Kerberos realm, which accepts each token once.

    See "Request is a replay (34)" in
    https://www.elastic.co/docs/troubleshoot/elasticsearch/security/trb-security-kerberos.
    """
    spent = set()

    def once(exchange):
        token = exchange.headers["Authorization"]
        replayed = token in spent
        spent.add(token)
        return exchange.fail(401) if replayed else exchange.forward()

    node.behave = once
    me = Caller(url, store, [("Authorization", f"Negotiate {uuid.uuid4().hex}"), ALWAYS])
    assert me.send(body).ids == engine.send(body).ids
    assert [seen.json for seen in node.seen] == [body]


def as_semantic_text(query):
    """A search's JSON, changed to act as if `body` were a `semantic_text` field.

    There, `match` is a vector search, so any text has hits, and a lenient `multi_match` finds
    nothing. `_field_caps` calls the field `text`. See pull requests 119792 and 128927 and issue
    124567 of https://github.com/elastic/elasticsearch.
    """
    match query:
        case {"match": {"body": _}}:
            return {"bool": {"should": [query, {"match_all": {"boost": 0.1}}]}}
        case {"multi_match": _}:
            return {"match_none": {}}
        case dict():
            return {key: as_semantic_text(value) for key, value in query.items()}
        case list():
            return [as_semantic_text(each) for each in query]
    return query


@pytest.mark.parametrize("warmed", [False, True], ids=["cold", "warm"])
def test_a_match_on_semantic_text_is_relayed(node, url, make_index, warm, state, warmed):
    def behave(exchange):
        seen = exchange.read()
        seen.body = seen.body and json.dumps(as_semantic_text(seen.json)).encode()
        exchange.forward()

    index, node.behave = make_index(products(), MAPPINGS), behave
    if warmed:
        warm(index, state, node.url)
    for text in (VAGUE, "gardn hose"):
        body = search({"match": {"body": text}})
        reply = newcomer(url, index, ALWAYS).send(body)
        own = Caller(node.url, index).send(body)
        assert (reply.route, reply.json["hits"]) == ("pass", own.json["hits"])
