"""Any plan, on any query, as the real engine reads the result."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.dsl.plan import Pin, Plan, Relaxation
from qd_middleware.http.offline import search_request
from tests.dsl.reading import read
from tests.promises.shop import TEXT, match, reviews, shapes, term
from tests.promises.trees import conditions, queries, with_any_text

FACETS = {"aggs": {"kinds": {"terms": {"field": "category"}}}, "size": 100}
WORDS = ("quiet", "desk", "fan")
pinned_scores = st.dictionaries(st.integers(0, 59), st.floats(0.5, 20), min_size=1, max_size=20)


@pytest.fixture(scope="module")
def planned(direct, shop):
    def send(body, plan):
        return direct.send(json.loads(read(search_request(shop, body)).under(plan).request().body))

    return send


def reversing(index):
    return Plan(pins=tuple(Pin(index, f"d{n}", n + 1.0) for n in range(60)))


def scores(reply):
    return {hit["_id"]: hit["_score"] for hit in reply.json["hits"]["hits"]}


@given(query=queries(TEXT), pinned=pinned_scores)
def test_pins_keep_the_matches_and_facet_counts(direct, planned, shop, query, pinned):
    body = {"query": query, **FACETS}
    pins = tuple(Pin(shop, f"d{n}", score) for n, score in pinned.items())
    before, after = direct.send(body), planned(body, Plan(pins=pins))
    assert sorted(after.ids) == sorted(before.ids)
    assert after.json["aggregations"] == before.json["aggregations"]


@given(query=queries(TEXT))
def test_documents_without_a_pin_keep_their_scores(direct, planned, shop, query):
    body = {"query": query, "size": 100}
    after = planned(body, Plan(pins=(Pin(shop, "absent", 1.0),)))
    assert scores(after) == pytest.approx(scores(direct.send(body)), rel=1e-4)


@given(query=queries(TEXT), facet=conditions)
def test_the_probe_matches_what_the_search_does(direct, shop, query, facet):
    body = {"query": query, "post_filter": facet, "size": 100}
    probe = read(search_request(shop, body)).queries.probe
    assert sorted(direct.send({"query": probe, "size": 100}).ids) == sorted(direct.send(body).ids)


@given(query=queries(TEXT), facet=conditions)
def test_the_filter_query_is_all_that_another_text_could_show(direct, shop, query, facet):
    visible = read(search_request(shop, {"query": query, "post_filter": facet})).queries.filter
    most = direct.send({"query": with_any_text(query), "post_filter": facet, "size": 100})
    assert sorted(direct.send({"query": visible, "size": 100}).ids) == sorted(most.ids)


@given(
    query=queries("quiet dsek fan", operators=("and", "or")),
    required=st.sets(st.sampled_from(WORDS)),
)
def test_widening_loses_no_hit_and_adds_no_excluded_one(direct, planned, query, required):
    body = {"query": query, "size": 100}
    after = planned(body, Plan("quiet desk fan", Relaxation(WORDS, tuple(required), lift=50)))
    most = direct.send({"query": with_any_text(query), "size": 100})
    assert set(direct.send(body).ids) <= set(after.ids) <= set(most.ids)


def test_pins_set_the_scores(planned, shop):
    after = scores(planned({"query": match(TEXT), "size": 100}, reversing(shop)))
    assert len(after) > 20
    assert after == {id: int(id[1:]) + 1 for id in after}


@pytest.mark.parametrize("highlighter", ["unified", "plain", "fvh"])
def test_pins_keep_highlights_inner_hits_and_names(direct, planned, shop, highlighter):
    should = [match(TEXT, _name="own"), reviews(TEXT, inner_hits=True), term("home", _name="kind")]
    highlight = {"type": highlighter, "fields": {"text": {}}}
    body = {"query": {"bool": {"should": should}}, "highlight": highlight, "size": 100}

    def extras(reply):
        return {
            hit["_id"]: (hit.get("highlight"), hit["inner_hits"], {*hit.get("matched_queries", ())})
            for hit in reply.json["hits"]["hits"]
        }

    assert extras(planned(body, reversing(shop))) == extras(direct.send(body))


def test_a_correction_keeps_documents_that_hold_the_word_as_typed(planned):
    found = planned({"query": match("heater"), "size": 100}, Plan(text="table"))
    assert len(found.ids) == 24


@pytest.mark.parametrize("shape", shapes(""))
def test_the_engine_accepts_every_part_of_a_plan_at_once(planned, shop, shape):
    plan = Plan("quiet desk fan", Relaxation(WORDS, ("fan",), lift=1000), reversing(shop).pins)
    hits = planned(shapes("quiet dsek fan", "and")[shape], plan).json["hits"]
    assert hits["total"]["value"] > 5
    assert hits["hits"][0]["_id"] in ("d12", "d13", "d14")  # The full matches.


def test_a_number_keeps_its_spelling(direct, make_index):
    mappings = {"properties": {"version": {"type": "keyword"}}}
    index = make_index({v: {"text": "fan", "version": v} for v in ("1.10", "1.1")}, mappings)
    body = (
        b'{"query":{"bool":{"must":{"match":{"text":"fan"}},"filter":{"match":{"version":1.10}}}}}'
    )
    request = search_request(index, {})
    search = read(type(request)("POST", request.target, request.headers, body))
    rewritten = search.under(Plan(text="fans")).request()
    assert b"1.10" in rewritten.body
    sent = [direct.send(b, index=index, headers=request.headers) for b in (body, rewritten.body)]
    assert sent[0].ids == sent[1].ids
