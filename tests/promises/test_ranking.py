"""Reordering changes only the text's share of the ranking, and pages agree."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.promises.caller import Caller
from tests.promises.shop import MAPPINGS, TEXT, both, catalogue, match, term
from tests.promises.trees import conditions, queries, with_any_text
from tests.proxy.talk import call

FACETS = {"aggs": {"kinds": {"terms": {"field": "category"}}}}


def weighted(id, weight):
    functions = [{"filter": {"ids": {"values": [id]}}, "weight": weight}]
    return {"function_score": {"query": match(TEXT), "functions": functions}}


def walk(caller, body, size, **options):
    ids = []
    while page := caller.send({**body, "from": len(ids), "size": size}, **options).ids:
        ids += page
    return ids


@pytest.fixture(scope="module")
def reordered(proxied):
    return proxied.send({"query": match(TEXT), "size": 100}, mode="always").ids


@pytest.mark.parametrize("by", ["should", "function", "text under a filter"])
def test_a_document_boosted_100_times_stays_first(proxied, reordered, by):
    only = {"ids": {"values": [worst := reordered[-1]]}}
    again = {"bool": {"must": match(TEXT, boost=100), "filter": only}}
    query = {
        "should": {"bool": {"must": match(TEXT), "should": {"ids": {**only["ids"], "boost": 100}}}},
        "function": weighted(worst, 100),
        "text under a filter": {"bool": {"should": [match(TEXT), again]}},
    }[by]
    reply = proxied.send({"query": query}, mode="always")
    assert ("semantic" in reply.route, reply.ids[0]) == (True, worst)


@pytest.mark.parametrize("by", ["boosting", "function"])
def test_a_document_demoted_to_a_hundredth_stays_last(proxied, reordered, by):
    only = {"ids": {"values": [best := reordered[0]]}}
    boosting = {"boosting": {"positive": match(TEXT), "negative": only, "negative_boost": 0.01}}
    query = boosting if by == "boosting" else weighted(best, 0.01)
    reply = proxied.send({"query": query, "size": 100}, mode="always")
    assert ("semantic" in reply.route, reply.ids[-1]) == (True, best)


@pytest.mark.parametrize("text", [TEXT, "water heater", "cheap electricity", "warranty"])
def test_multiplying_scores_by_ten_changes_no_class(proxied, text):
    same = [
        match(text),
        match(text, boost=10),
        both(text, fields=["text^10"]),
        {"bool": {"must": match(text), "boost": 10}},
        {"function_score": {"query": match(text), "weight": 10}},
    ]
    classes = [proxied.send({"query": q}, mode="observe").headers["X-QD-Class"] for q in same]
    assert len(set(classes)) == 1
    assert classes[0] is not None


def test_scores_descend_on_the_clusters_own_scale(direct, proxied):
    body = {"query": match(TEXT), "size": 100}
    before, after = (
        [hit["_score"] for hit in reply.json["hits"]["hits"]]
        for reply in (direct.send(body), proxied.send(body, mode="always"))
    )
    assert after == sorted(after, reverse=True)
    assert after != before
    assert before[-1] <= after[-1] and before[9] <= after[9] <= after[0] <= 1.01 * before[0]


@settings(max_examples=25)
@given(query=queries(TEXT), facet=conditions)
def test_reordering_keeps_totals_and_facet_counts(direct, proxied, query, facet):
    body = {"query": query, "post_filter": facet, **FACETS}
    before, after = direct.send(body), proxied.send(body, mode="always")
    assert after.headers["X-QD-Reason"] in (None, "few_hits")
    assert after.json["hits"]["total"] == before.json["hits"]["total"]
    assert after.json["aggregations"] == before.json["aggregations"]


@settings(max_examples=25)
@given(query=queries("quiet celing fan remote", ("and", "or")), facet=conditions)
def test_a_rescue_never_returns_an_excluded_document(direct, proxied, query, facet):
    body = {"query": query, "post_filter": facet, "size": 100}
    allowed = direct.send({**body, "query": with_any_text(query)})
    assert set(proxied.send(body, mode="always").ids) <= set(allowed.ids)


@settings(max_examples=15)
@given(query=queries(TEXT), size=st.sampled_from([7, 10, 25]))
def test_paging_across_workers_gives_each_document_once(direct, proxied, query, size):
    everything = direct.send({"query": query, "size": 100}).ids
    assert sorted(walk(proxied, {"query": query}, size, mode="always")) == sorted(everything)


@pytest.mark.parametrize("size", [3, 10])
def test_pages_keep_their_order_when_a_top_document_is_deleted(upstream, proxied, make_index, size):
    index, body = make_index(dict(catalogue()), MAPPINGS), {"query": match(TEXT)}
    options = {"index": index, "mode": "always"}
    first = proxied.send({**body, "size": 100}, **options)
    assert first.route != "pass"
    assert walk(proxied, body, size, **options) == first.ids
    assert call(upstream, "DELETE", f"/{index}/_doc/{first.ids[1]}?refresh").status == 200
    after = walk(proxied, body, size, **options)
    assert after[:19] == [first.ids[0], *first.ids[2:20]]
    assert sorted(after) == sorted(set(first.ids) - {first.ids[1]})


def test_top_hits_follow_the_new_order_beyond_the_page(proxied, reordered):
    body = {"query": match(TEXT), "size": 2, "aggs": {"best": {"top_hits": {"size": 15}}}}
    best = proxied.send(body, mode="always").json["aggregations"]["best"]["hits"]["hits"]
    assert [hit["_id"] for hit in best] == reordered[:15]


def test_paging_from_a_cold_cache_gives_each_document_once(direct, start_proxy, shop):
    body = {"query": match(TEXT)}
    with start_proxy("--workers", 2) as proxy:
        cold = Caller(proxy.url, shop)
        later = cold.send({**body, "from": 7, "size": 7}, mode="always").ids
        ids = walk(cold, body, 7, mode="always")
    assert ids[7:14] == later
    assert sorted(ids) == sorted(direct.send({**body, "size": 100}).ids)


@pytest.mark.parametrize("text", ["watter heater", "quiet desk fan timer"])
def test_sorting_counting_and_faceting_read_the_text_alike(proxied, text):
    query = match(text, operator="and")
    first = proxied.send({"query": query, "size": 100, **FACETS})
    by_price = proxied.send({"query": query, "size": 100, "sort": "price"})
    counted = proxied.send({"query": query}, "_count")
    hitless = proxied.send({"query": query, "size": 0})
    [bucket, *_] = first.json["aggregations"]["kinds"]["buckets"]
    narrowed = {"bool": {"must": query, "filter": term(bucket["key"])}}
    assert sorted(by_price.ids) == sorted(first.ids)
    assert counted.json["count"] == hitless.json["hits"]["total"]["value"] == len(first.ids)
    assert len(proxied.send({"query": narrowed, "size": 100}).ids) == bucket["doc_count"]


def test_a_field_sort_is_corrected_and_keeps_its_order(proxied):
    hits = proxied.send({"query": match("kichen"), "sort": "price"}).json["hits"]["hits"]
    prices = [hit["_source"]["price"] for hit in hits]
    assert (len(prices), prices) == (10, sorted(prices))


def test_a_pin_does_not_lift_the_same_id_in_another_index(direct, proxied, shop, make_index):
    filler = {"text": "A fan of the opera " + "and much else " * 30}
    other = make_index(
        {id: filler for id, _ in catalogue()} | {f"x{n}": {"text": "opera"} for n in range(5)},
        MAPPINGS,
    )
    body, indices = {"query": match(TEXT), "size": 200}, f"{shop},{other}"
    before, after = (c.send(body, index=indices, mode="always") for c in (direct, proxied))
    assert "semantic" in after.route
    assert {hit["_index"] for hit in after.json["hits"]["hits"][:10]} == {shop}
    assert sorted(after.ids) == sorted(before.ids)
