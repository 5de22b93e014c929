"""A caller learns nothing that it could not search for."""

import json

import pytest

from benchmarks.serving import serving
from tests.promises.caller import Caller
from tests.promises.shop import match, reviews
from tests.proxy.talk import JSON, NO_EMBEDDER, call, running_node

TYPO = "projekt nightingal"
OWNED = {
    "acme": [f"project nightingale merger plan, draft {n}" for n in range(8)],
    "zenith": [f"canteen menu and holiday plan, week {n}" for n in range(8)],
}


def tenant(name):
    return {"term": {"tenant": name}}


@pytest.fixture(scope="module")
def shared(cluster, make_index):
    docs = {
        f"{owner}{n}": {"text": text, "tenant": owner}
        for owner, texts in OWNED.items()
        for n, text in enumerate(texts)
    }
    index = make_index(docs, {"properties": {"tenant": {"type": "keyword"}}})
    for owner in OWNED:
        cluster.indices.put_alias(
            index=index, name=f"{index}-{owner}", body={"filter": tenant(owner)}
        )
    return index


def leaks(reply):
    shown = str(reply.headers) + reply.body.decode()
    return "nightingale" in shown or "merger" in shown


def test_a_filtered_alias_hides_another_tenants_words(proxied, shared):
    body = {"query": match(TYPO)}
    assert leaks(proxied.send(body, index=f"{shared}-acme"))
    assert not leaks(proxied.send(body, index=f"{shared}-zenith"))


@pytest.mark.parametrize(
    "confine",
    [
        lambda who: {"query": {"bool": {"must": match(TYPO), "filter": tenant(who)}}},
        lambda who: {"query": {"bool": {"must": [match(TYPO), tenant(who)]}}},
        lambda who: {"query": {"bool": {"must": [match(TYPO), match(who, "tenant")]}}},
        lambda who: {"query": match(TYPO), "post_filter": tenant(who)},
        lambda who: {
            "query": {
                "bool": {"must": match(TYPO), "must_not": {"bool": {"must_not": tenant(who)}}}
            }
        },
        lambda who: {"query": {"query_string": {"query": f"tenant:{who} AND ({TYPO})"}}},
    ],
)
def test_a_filter_in_the_body_hides_another_tenants_words(proxied, shared, confine):
    assert leaks(proxied.send(confine("acme"), index=shared))
    assert not leaks(proxied.send(confine("zenith"), index=shared))


@pytest.mark.parametrize("kind", ["match", "match_bool_prefix"])
def test_an_unfiltered_callers_correction_is_not_handed_to_a_tenant(proxied, shared, kind):
    body = {"query": {kind: {"text": "nigtingale"}}}
    assert leaks(proxied.send(body, index=shared))
    assert not leaks(proxied.send({**body, "post_filter": tenant("zenith")}, index=shared))


def test_expansion_and_senses_draw_on_the_tenants_own_documents(proxied, shared):
    options = {"mode": "always", "headers": [("X-QD-Senses", "true")]}
    body = {"query": match("plan")}
    assert leaks(proxied.send(body, index=f"{shared}-acme", **options))
    assert not leaks(proxied.send(body, index=f"{shared}-zenith", **options))


def test_a_nested_filter_hides_the_words_of_other_nested_objects(proxied):
    unfiltered = {"nested": {"path": "reviews", "query": match("conterfeit", "reviews.text")}}
    assert proxied.send({"query": unfiltered}).query == "counterfeit"
    assert proxied.send({"query": reviews("conterfeit")}).query is None


@pytest.fixture(scope="module")
def secured(upstream, shared):
    """Document-level security, which the local engine lacks: a key sees its owner's alias."""

    def as_owner(exchange):
        seen = exchange.read()
        owner = seen.headers["Authorization"] or seen.headers["X-Proxy-User"]
        if owner is None or not seen.target.startswith(f"/{shared}/_search"):
            return exchange.reply(403)
        target = seen.target.replace(shared, f"{shared}-{owner.split()[-1]}")
        reply = call(upstream, "POST", target, seen.body, JSON)
        return exchange.reply(reply.status, reply.body)

    config = f"{NO_EMBEDDER}[index.{shared}]\ndeadline_ms = 60000\n"
    with running_node(upstream) as node, serving(node.url, "--no-check", config=config) as proxy:
        node.behave = as_owner
        yield node, Caller(proxy.url, shared)


@pytest.mark.parametrize(("header", "scheme"), [("Authorization", "ApiKey "), ("X-Proxy-User", "")])
def test_credentials_do_not_share_a_correction(secured, header, scheme):
    _, caller = secured
    body = {"query": match(TYPO)}
    assert leaks(caller.send(body, headers=[(header, f"{scheme}acme")]))
    assert not leaks(caller.send(body, headers=[(header, f"{scheme}zenith")]))


def test_side_requests_are_plain_searches_in_the_callers_name(secured, shared):
    node, caller = secured
    node.seen.clear()
    credentials = [("Authorization", "ApiKey acme")]
    caller.send({"query": match("mergr plan")}, "_search?routing=r", headers=credentials)
    assert len(node.seen) > 2
    for seen in node.seen:
        assert seen.target == f"/{shared}/_search?routing=r"
        assert seen.headers["Authorization"] == "ApiKey acme"
        assert "suggest" not in json.loads(seen.body)
