"""Nothing that one caller's search leaves behind shows to another, or costs another its hits."""

import pytest

from tests.promises.caller import Caller, shown
from tests.promises.faults.rig import ALWAYS, HARD, TYPO, newcomer, search
from tests.promises.products import FIELDS, all_words, products, within

SECRET_TYPO = search(all_words("nightingal"))


@pytest.fixture
def shared_with(cluster, make_index):
    """`shared_with(body)` gives an index of Zenith's products and Acme's plans with that body."""

    def make(body):
        plan = {"title": "Project nightingale", "body": body, "tenant": "acme"}
        docs = {f"a{n}": plan for n in range(12)}
        docs |= {id: doc | {"tenant": "zenith"} for id, doc in products().items()}
        index = make_index(docs, {"properties": FIELDS | {"tenant": {"type": "keyword"}}})
        for name in ("acme", "zenith"):
            only = {"filter": {"term": {"tenant": name}}}
            cluster.indices.put_alias(index=index, name=f"{index}-{name}", body=only)
        return index

    return make


def through_gateway(node, url, index, header):
    """Acme and Zenith as callers. Only the header tells the node whose documents to search."""

    def behave(exchange):
        seen = exchange.read()
        seen.target = seen.target.replace(index, f"{index}-{seen.headers[header]}")
        exchange.forward()

    node.behave = behave
    return [Caller(url, index, [(header, name)]) for name in ("acme", "zenith")]


@pytest.mark.parametrize(
    "header", ["X-Forwarded-For", "Origin", "Referer", "User-Agent", "X-Opaque-Id", "X-Shop"]
)
def test_a_correction_is_not_shown_to_a_tenant_that_a_header_picks(node, url, shared_with, header):
    acme, zenith = through_gateway(node, url, shared_with("The merger plan."), header)
    assert acme.send(SECRET_TYPO).query == "nightingale"
    for page in ({"from": 10}, {}):
        assert "nightingale" not in shown(zenith.send(SECRET_TYPO | page))


def test_one_tenants_huge_documents_cost_another_no_rescue(node, url, shared_with):
    index = shared_with("The merger plan has many pages. " * 8000)
    acme, zenith = through_gateway(node, url, index, "Authorization")
    acme.send(SECRET_TYPO | {"_source": False}, mode="always")
    assert zenith.send(TYPO).total == 8
    assert "semantic" in zenith.send(HARD, mode="always").route


def test_huge_documents_under_one_filter_cost_another_filter_no_rescue(url, shared_with):
    index = shared_with("The merger plan has many pages. " * 8000)
    me = newcomer(url, index, ALWAYS)
    me.send(search(within(all_words("merger plan"), tenant="acme"), _source=False))
    corrected = me.send(search(within(TYPO["query"], tenant="zenith")))
    assert (corrected.total, corrected.reason) == (8, None)
    assert "semantic" in me.send(search(within(HARD["query"], tenant="zenith"))).route


def test_a_filtered_search_does_not_depend_on_an_earlier_unfiltered_one(url, shared_with):
    index = shared_with("The merger plan of the Gardn company.")
    mine = search(within(all_words("gardn"), tenant="zenith"))
    alone, second = newcomer(url, index).send(mine), newcomer(url, index)
    assert second.send(search(all_words("gardn"))).total == 12
    after = second.send(mine)
    assert (after.ids, after.query) == (alone.ids, alone.query)
