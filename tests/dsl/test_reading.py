import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.dsl.abstention import Abstention
from qd_middleware.dsl.bodies import LARGEST_BODY
from qd_middleware.dsl.envelope import open_envelope
from qd_middleware.dsl.plan import Pin, Plan, Relaxation
from qd_middleware.dsl.target import parse_target
from qd_middleware.http.messages import Request
from tests.dsl.reading import read
from tests.promises.shop import both, match, term

JSON = (("Content-Type", "application/json"),)
FAN = {"query": match("desk fan")}


def reading(body=FAN, target="/shop/_search", headers=JSON):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return read(Request("POST", target, headers, body))


def within(*must, **rest):
    return {"query": {"bool": {"must": list(must), **rest}}}


@pytest.mark.parametrize(
    ("target", "index"),
    [("/_search", ""), ("/a,b*/_count/", "a,b*"), ("/%3Cd%2Fx%3E/_msearch?x=/", "<d/x>")],
)
def test_the_index_expression_is_decoded(target, index):
    assert parse_target("GET", target).index == index


@pytest.mark.parametrize(
    "target",
    [
        "/shop/_doc/_search",
        "//shop/_search",
        "/shop/%5Fsearch",
        "/_search/scroll",
        "/shop/_search/template",
        "/shop/_async_search",
        "/_cat/_count",
    ],
)
def test_other_paths_are_not_searches(target):
    assert parse_target("POST", target) is None


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({**FAN, "pit": {"id": "x"}}, "cursor"),
        ({**FAN, "min_score": 1}, "min_score"),
        ({"query": {"function_score": {**FAN, "min_score": 1}}}, "min_score"),
        ({**FAN, "knn": {}}, "vector_search"),
        ({"retriever": {}}, "vector_search"),
        ({"query": {"hybrid": {"queries": [match("fan")]}}}, "vector_search"),
        ({"query": {"script_score": {**FAN, "script": "cosineSimilarity(a, b)"}}}, "vector_search"),
        ({"query": {"pinned": {"organic": match("fan")}}}, "unsupported_query"),
        (within(match("fan"), {"wrapper": {"query": "e30="}}), "unsupported_query"),
        ({**FAN, "terminate_after": 1}, "unsupported_option"),
        ({**FAN, "profile": True}, "unsupported_option"),
        ({}, "no_text"),
        ({"query": match("?! ")}, "no_text"),
        ({"query": match(12)}, "no_text"),
        ({"query": match("open", "status")}, "no_text"),
        (within(filter=match("fan")), "no_text"),
        ({"query": {"query_string": {"query": "status:open -fan"}}}, "no_text"),
        (within(match("desk fan"), match("water heater", "title")), "unclear_text"),
        (within(match("fan", "assignee"), match("Acme Holdings", "client")), "no_text"),
        ({"query": match("fan " * 1025)}, "text_too_long"),
        (within(*[match("fan")] * 129), "too_many_clauses"),
        ({**FAN, "size": -1}, "malformed"),
        ({"query": {"match": {"a": "x", "b": "y"}}}, "malformed"),
        (b'{"query":{"match":{"text":"fan"}}} {}', "malformed"),
        (b'{"query":{"match":{"text":"fan\\ud800"}}}', "malformed"),
        (b'{/* why */"query":{"match":{"text":"fan"}}}', "malformed"),
        (b'{"size":1,"size":2,"query":{"match":{"text":"fan"}}}', "duplicate_keys"),
        (b'{"size":1,"\\u0073ize":2,"query":{"match":{"text":"fan\\u003a"}}}', "duplicate_keys"),
        (b'{"aggs":' + b"[" * 64 + b"]" * 64 + b"}", "too_deep"),
        (b'{"aggs":' + b"[" * 3_000, "too_deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_is_relayed(body, reason):
    assert reading(body) == Abstention(reason)


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ("scroll=1m", "cursor"),
        ("search_pipeline=p", "unsupported_parameter"),
        ("format=yaml", "not_json"),
        ("q=fan", "unclear_text"),
        ("size=1;from=2", "malformed"),
        ("routing=%zz", "malformed"),
    ],
)
def test_a_parameter_is_relayed(parameters, reason):
    assert reading(target=f"/shop/_search?{parameters}").reason == reason


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ((), "not_json"),
        ((("Content-Type", "application/cbor"),), "not_json"),
        ((*JSON, ("Accept", "application/smile")), "not_json"),
        ((*JSON, ("Content-Encoding", "gzip")), "malformed"),
        ((*JSON, ("Authorization", "AWS4-HMAC-SHA256 Credential=x")), "signed"),
        ((*JSON, ("Authorization", "Negotiate YII=")), "signed"),
    ],
)
def test_a_header_is_relayed(headers, reason):
    assert reading(headers=headers).reason == reason


def test_a_body_that_inflates_past_the_limit_is_relayed():
    body = gzip.compress(json.dumps(FAN).encode() + b" " * LARGEST_BODY)
    assert reading(body, headers=(*JSON, ("Content-Encoding", "gzip"))).reason == "body_too_large"


@pytest.mark.parametrize(
    "body",
    [
        within(match("fan"), match("home office", "category")),
        within(match("fan", "title"), match("Acme Holdings", "client")),
        within(both("fan"), match("blue", "text")),
        within(match("fan"), should=[match("on sale", "title")]),
        within(match("fan"), should=[{"query_string": {"query": '"fan"'}}]),
    ],
)
def test_the_text_is_told_from_filters_and_boosts(body):
    assert reading(body).text == "fan"


def test_a_filter_that_happens_to_hold_the_text_is_still_a_filter():
    tenant = match("acme", "tenant")
    assert reading(within(match("acme"), tenant)).queries.filter == {"bool": {"filter": [tenant]}}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"sort": "_score"}, None),
        ({"sort": [{"_score": "asc"}]}, "field_sort"),
        ({"sort": ["price", "_id"]}, "field_sort"),
        ({"sort": ["price", "_score"]}, None),
        ({"sort": ["_score", "_id"]}, None),
        ({"size": "0"}, "count_only"),
        ({"rescore": {"query": {}}}, "own_rescore"),
        ({"query": {"function_score": {**FAN, "boost_mode": "replace"}}}, "own_scoring"),
    ],
)
def test_what_forbids_reordering(options, reason):
    assert reading({**FAN, **options}).unranked == reason


def test_pages_share_a_key():
    page = {**FAN, "from": 20, "size": 5, "_source": False, "aggs": {}}
    assert reading(page, "/shop/_search?filter_path=hits").key == reading().key


def test_a_facet_changes_the_key_but_no_index_wide_query():
    plain = reading(within(match("fan"), filter=term("home")))
    narrowed = reading(within(match("fan"), filter=[term("home"), {"exists": {"field": "price"}}]))
    assert plain.key != narrowed.key
    one, other = (search.queries.unfiltered for search in (plain, narrowed))
    assert one.filtered(one.words("fan")) == other.filtered(other.words("fan"))


@pytest.mark.parametrize(
    "name", ["Authorization", "Cookie", "sec-roles", "X-Forwarded-For", "Origin", "traceparent"]
)
def test_any_header_may_be_a_credential(name):
    assert (
        reading(headers=(*JSON, (name, "a"))).envelope.scope
        != reading(headers=(*JSON, (name, "b"))).envelope.scope
    )


def test_only_the_operator_can_take_a_header_out_of_the_scope():
    def scope(trace):
        request = Request("GET", "/shop/_search?q=fan", (("X-Opaque-Id", trace),))
        return open_envelope(request, frozenset({"x-opaque-id"})).scope

    assert scope("1") == scope("2")


@pytest.mark.parametrize("parameter", ["routing=a", "preference=_shards:0"])
def test_choosing_shards_changes_the_scope(parameter):
    assert reading(target=f"/shop/_search?{parameter}").envelope.scope != reading().envelope.scope


def test_a_search_does_not_print_its_credentials():
    assert "secret" not in repr(reading(headers=(*JSON, ("Authorization", "secret"))))


def test_a_search_in_the_url_moves_to_a_body_of_the_clients_media_type():
    versioned = "application/vnd.elasticsearch+json; compatible-with=8"
    request = Request("GET", "/shop/_search?q=fna&df=text&size=3", (("Accept", versioned),))
    sent = read(request).under(Plan(text="fan")).request()
    assert (sent.method, sent.target) == ("POST", "/shop/_search?size=3")
    assert dict(sent.headers)["Content-Type"] == versioned


def test_numbers_keep_their_spelling():
    numbers = b"[1.10,1e400,123456789012345678901234567890,1E2]"
    body = b'{"post_filter":{"terms":{"v":%b}},"query":{"match":{"text":"fna"}}}' % numbers
    assert numbers in reading(body).under(Plan(text="fan")).request().body


KEYS = "bool must should filter match multi_match query_string nested dis_max queries query fields"
anything = st.recursive(
    st.sampled_from([None, 1.5, -1, True, "desk fan", "and", "²", []]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=2)
    ),
    max_leaves=6,
)
OPTIONS = "boost operator minimum_should_match analyzer type fields filter must_not should _name"
odd_options = st.dictionaries(st.sampled_from(OPTIONS.split()), anything, max_size=2)


@given(outer=odd_options, inner=odd_options, facet=anything, sort=anything)
def test_no_body_breaks_the_reader(outer, inner, facet, sort):
    query = {"bool": {**outer, "must": {"multi_match": {**inner, "query": "desk fna 2a"}}}}
    search = reading({"query": query, "post_filter": facet, "sort": sort})
    if not isinstance(search, Abstention):
        search = search.under(
            Plan("desk fan 2a", Relaxation(("desk", "fan"), ("fan",), 5), (Pin("shop", "1", 2),))
        )
        facts = [search.weight, search.unranked, search.queries.probe, search.queries.words("fan")]
        assert search.envelope.side_request({"facts": [*facts, search.queries.filter]}).body
        assert b"desk fan" in search.request().body
