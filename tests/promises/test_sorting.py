"""A sort that has `_score` among its keys is reordered, and its other keys stay in force."""

import pytest

from tests.promises.caller import Caller
from tests.promises.faults.rig import ALWAYS, newcomer
from tests.promises.products import FIELDS, VAGUE, any_word, products
from tests.proxy.talk import eventually

SORTS = {
    "tie-breaker": ["_score", {"sku": "desc"}],
    "in stock first": [{"stocked": "desc"}, {"_score": "desc"}, "sku"],
}


@pytest.fixture(scope="module")
def stock(make_index):
    """Each product comes twice, with the same text."""
    docs = {
        f"{id}-{copy}": each | {"sku": each["sku"] + copy, "stocked": each["price"] % 3 > 0}
        for id, each in products().items()
        for copy in "ab"
    }
    return make_index(docs, {"properties": FIELDS | {"stocked": {"type": "boolean"}}})


def _route(url, index):
    return newcomer(url, index, ALWAYS).send({"query": any_word(VAGUE)}).route


@pytest.fixture(scope="module", params=["probe", "snapshot"])
def url(request, start_proxy, warm, stock, tmp_path_factory):
    state = tmp_path_factory.mktemp("sorting-state")
    if request.param == "snapshot":
        warm(stock, state)
    with start_proxy(state=state) as proxy:
        if request.param == "snapshot":  # It is opened in the background.
            eventually(lambda: _route(proxy.url, stock) == "semantic")
        yield proxy.url


@pytest.fixture
def me(url, stock):
    return Caller(url, stock, [ALWAYS])


@pytest.mark.parametrize("name", SORTS)
def test_pages_agree_by_from_and_by_search_after(me, upstream, stock, name):
    body = {"query": any_word(VAGUE), "sort": SORTS[name]}
    own = Caller(upstream, stock).send(body | {"size": 300})
    whole = me.send(body | {"size": 300})
    assert whole.ids != own.ids
    assert sorted(whole.ids) == sorted(own.ids)
    assert me.walk(body, 10) == me.walk_after(body) == whole.ids


def test_a_later_page_that_is_decided_afresh_follows_the_first(me, url, stock):
    body = {"query": any_word(VAGUE), "sort": SORTS["tie-breaker"]}
    other = newcomer(url, stock, ALWAYS)
    assert other.walk(body, 10, start=10) == me.send(body | {"size": 300}).ids[10:]


def test_what_is_in_stock_stays_first(me):
    reply = me.send({"query": any_word(VAGUE), "sort": SORTS["in stock first"], "size": 300})
    stocked = [hit["_source"]["stocked"] for hit in reply.json["hits"]["hits"]]
    assert (reply.route != "pass", stocked) == (True, sorted(stocked, reverse=True))


def test_a_sort_in_the_url_is_read_like_one_in_the_body(me):
    body = {"query": any_word(VAGUE), "from": 5}
    in_body = me.send(body | {"sort": ["_score", {"price": "desc"}, "sku"]})
    in_url = me.send(body, "_search?sort=_score:desc,price:desc,sku")
    assert (in_url.route != "pass", in_url.ids) == (True, in_body.ids)
