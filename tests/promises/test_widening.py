"""What spelling and relaxation may change, and what they must not."""

import pytest

from benchmarks.serving import serving
from tests.promises.caller import Caller
from tests.promises.shop import both, match, term
from tests.proxy.talk import NO_EMBEDDER, running_node

TEXTS = [
    "cast iron bathtub with claw feet",
    "acrylic bathtub for small rooms",
    "laser printer XR-2040 with duplex tray",
    "laser printer XR-3050 with duplex tray and manual feed",
    "laser printer XR-3060 with manual feed",
    "toner for the XR-2040",
    "sleeping bag for winter camping",
    "shopping bag made of cotton",
    "spinning reel for fishing",
    "sheep wool blanket",
    "steep hill running shoes",
    "rechargeable batteries for cameras",
    "monitor 27 inch curved",
    "monitor 24 inch curved frameless",
    "statin medication and autophagy in cells",
]


@pytest.fixture(scope="module")
def goods(proxied, make_index):
    mappings = {"properties": {"text": {"type": "text", "analyzer": "english"}}}
    return Caller(proxied.url, make_index({t: {"text": t} for t in TEXTS}, mappings))


def strict(text):
    return {"query": match(text, operator="and"), "size": 100}


def syntax(kind, text):
    return {
        "query": {kind: {"query": text, "fields": ["text"], "default_operator": "and"}},
        "size": 100,
    }


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("bath tub", "bathtub"),
        ("laserprinter", "laser printer"),
        ("richargeable bateries", "rechargeable batteries"),
        ("Sleping Bag", "Sleeping Bag"),
        ("statn", "statin"),
        ("autofagy", "autophagy"),
        ("akrilic", "acrylic"),
        ("sneep wool", "sheep wool"),
        ("sneep hill", "steep hill"),
        ("spinning real", "spinning reel"),
    ],
)
def test_without_a_vocabulary_a_word_that_the_documents_lack_is_corrected(goods, typed, meant):
    assert goods.send({"query": match(typed)}, mode="spelling").query == meant


@pytest.mark.parametrize(
    "text",
    ["kitten", "kitten table", "heatr", "water HEATR", '"watter heater"', "heater2", "zzqqxv"],
)
def test_a_word_is_left_as_typed(proxied, text):
    assert proxied.send({"query": match(text)}, mode="spelling").route == "pass"


@pytest.mark.parametrize("typed", ["air condi", "air conditione", "watter hea"])
def test_a_half_typed_last_word_is_not_a_misspelling(proxied, typed):
    read_as = proxied.send({"query": both(typed, type="bool_prefix")}, mode="spelling").query
    assert (read_as or typed) == typed.replace("watter", "water")


def test_a_last_word_that_nothing_begins_with_is_corrected(proxied):
    body = {"query": both("air conditoner", type="phrase_prefix")}
    assert proxied.send(body).query == "air conditioner"


def test_a_phrase_query_is_not_corrected(proxied):
    assert proxied.send({"query": {"match_phrase": {"text": "air conditoner"}}}).ids == []


def test_a_word_that_the_analyzer_drops_is_not_corrected(proxied, make_index):
    mappings = {"properties": {"text": {"type": "text", "analyzer": "german"}}}
    index = make_index({"1": {"text": "hund katze wurde wunde"}}, mappings)
    assert proxied.send({"query": match("hund würde")}, index=index, mode="spelling").query is None


def test_a_search_over_sixty_fields_is_corrected_and_relaxed(proxied, make_index):
    fields = [f"f{n}" for n in range(60)]
    docs = {n: dict.fromkeys(fields, text) for n, text in enumerate(TEXTS)}
    query = both("cotton shoping bag rooms", fields=fields, operator="and")
    reply = proxied.send({"query": query}, index=make_index(docs), mode="spelling,relaxation")
    assert (reply.route, reply.query) == ("spelling,relaxation", "cotton shopping bag")


def test_an_ordinary_search_takes_no_side_request(upstream, shop):
    config = f'{NO_EMBEDDER}[index.{shop}]\nstrategies = ["spelling", "relaxation"]\n'
    with running_node(upstream) as node, serving(node.url, config=config) as proxy:
        node.seen.clear()
        Caller(proxy.url, shop).send({**strict("water heater"), "sort": "price", "_source": False})
        assert len(node.seen) == 1


@pytest.fixture(scope="module")
def padding(upstream, shop):
    config = f"[index.{shop}]\ndeadline_ms = 60000\nfew_hits = 5\n"
    with serving(upstream, config=config) as proxy:
        yield Caller(proxy.url, shop)


def test_a_search_with_one_hit_is_not_padded_by_default(direct, proxied):
    body = strict("cheap desk fan parties")
    assert proxied.send(body).ids == direct.send(body).ids != []


def test_a_padded_searchs_facets_are_what_choosing_them_returns(padding):
    query = strict("cheap desk fan parties")["query"]
    counted = padding.send({"query": query, "aggs": {"kinds": {"terms": {"field": "category"}}}})
    buckets = counted.json["aggregations"]["kinds"]["buckets"]
    assert len(buckets) > 1
    for bucket in buckets:
        chosen = padding.send({"query": {"bool": {"must": query, "filter": term(bucket["key"])}}})
        assert len(chosen.ids) == bucket["doc_count"]


def test_full_matches_stay_first_when_a_search_is_padded_and_reordered(direct, padding):
    body = strict("cheap desk fan parties")
    full, relaxed = direct.send(body).ids, padding.send(body, mode="always")
    assert relaxed.route.startswith("relaxation")
    assert len(relaxed.ids) > len(full) > 0
    assert set(relaxed.ids[: len(full)]) == set(full)


def test_minimum_should_match_is_relaxed(proxied):
    body = {"query": match("portable water heater camping trip", minimum_should_match="80%")}
    assert proxied.send(body).json["hits"]["hits"][0]["_source"]["title"] == "portable water heater"


@pytest.mark.parametrize("size", [1, 100])
def test_a_search_with_enough_hits_is_not_relaxed(proxied, size):
    assert proxied.send({**strict("desk fan"), "size": size}, mode="relaxation").route == "pass"


def test_a_facet_in_post_filter_does_not_cause_relaxation(proxied):
    body = {**strict("air conditioner"), "post_filter": term("none")}
    assert proxied.send(body, mode="relaxation").route == "pass"


@pytest.mark.parametrize("text", ["history of medieval poetry at night", "volcano eruption"])
def test_a_query_with_no_sensible_answer_stays_empty(proxied, text):
    assert proxied.send(strict(text)).ids == []


def test_without_an_embedder_the_words_decide_what_is_sensible(upstream, shop):
    config = f"{NO_EMBEDDER}[index.{shop}]\ndeadline_ms = 60000\n"
    with serving(upstream, config=config) as proxy:
        caller = Caller(proxy.url, shop)
        assert caller.send(strict("portable water heater table conditioner night")).ids
        assert not caller.send(strict("history of medieval poetry at night")).ids


def test_an_identifier_is_never_dropped(goods):
    reply = goods.send(strict("laser printer XR-2040 manual"))
    assert (reply.query, reply.ids) == ("laser printer XR-2040", [TEXTS[2]])


@pytest.mark.parametrize(
    ("typed", "required"),
    [
        ("purple wool blanket", "wool blanket"),
        ("purple blanket", "blanket"),
        ("32 inch curved monitor", "curved monitor"),
        ("sleeping bag 5kg", "sleeping bag"),
        ("fishing reel 22", "fishing reel"),
        ("sleeping bag for hiking", "sleeping bag"),
        ("dog blanket", None),
        ("sheep wool skirt", None),
        ("curved monitor 32", None),
        ("cotton shopping bag without handles", None),
        ("latex-free running shoes", None),
    ],
)
def test_the_least_important_words_go_and_the_reply_says_what_is_left(goods, typed, required):
    reply = goods.send(strict(typed))
    assert reply.query == required
    assert set(reply.ids) == set(goods.send(strict(required or typed), mode="off").ids)


def test_a_clause_on_several_fields_gains_no_hit_from_a_field_of_values_alone(proxied, make_index):
    docs = {
        "named": {"title": "quarterly invoice", "customer_name": "Northwind Steel Works"},
        "about": {"title": "steel works audit", "customer_name": "Contoso"},
    }
    query = both("steel wroks", fields=["title", "customer_name"], operator="and")
    assert proxied.send({"query": query}, index=make_index(docs)).ids == ["about"]


def test_an_unknown_identifier_finds_nothing(goods):
    assert goods.send(strict("laser printer XR-2041")).ids == []


def test_a_model_number_is_never_dropped(goods):
    assert goods.send(strict("frameless curved monitor 27")).ids == ["monitor 27 inch curved"]


def test_a_protected_word_may_be_dropped(proxied):
    assert proxied.send(strict("quiet ceiling fan garage")).query == "quiet ceiling fan"


@pytest.mark.parametrize("kind", ["query_string", "simple_query_string"])
@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("-bedroom", lambda text: "bedroom" not in text),
        ('"saves electricity"', lambda text: "saves electricity" in text),
        ("+warranty", lambda text: "warranty" in text),
        ("-(bedroom)", lambda text: "bedroom" not in text),
    ],
)
def test_query_syntax_is_never_loosened(proxied, kind, condition, holds):
    reply = proxied.send(syntax(kind, f"quiet ceiling fan remote {condition}"))
    assert reply.route.startswith("relaxation")
    assert all(holds(hit["_source"]["text"]) for hit in reply.json["hits"]["hits"])
    assert reply.ids


def test_a_field_prefix_is_never_loosened(proxied):
    reply = proxied.send(syntax("query_string", "category:garden AND (quiet celing fan remote)"))
    assert {hit["_source"]["category"] for hit in reply.json["hits"]["hits"]} == {"garden"}


def test_an_explicit_and_is_never_loosened(proxied):
    assert proxied.send(syntax("query_string", "quiet AND fan AND remote")).ids == []
