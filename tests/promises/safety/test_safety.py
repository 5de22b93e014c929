"""Under the default settings, warmed or not, a rescue never makes a working search wrong."""

import pytest

from benchmarks.serving import serving
from tests.promises.caller import Caller, counts
from tests.promises.products import BY_BRAND, VAGUE, all_words, any_word, within
from tests.promises.safety.indices import INDICES


@pytest.fixture(scope="module")
def indices(make_index):
    return {name: make_index(*arguments) for name, arguments in INDICES.items()}


@pytest.fixture(scope="module")
def engine(upstream, indices):
    return {name: Caller(upstream, index) for name, index in indices.items()}


@pytest.fixture(scope="module", params=["cold", "warm"])
def proxy(request, upstream, indices, warm, tmp_path_factory):
    state = tmp_path_factory.mktemp("safety-state")
    if request.param == "warm":
        for index in indices.values():
            warm(index, state)
    with serving(upstream, state=state, config='[index."qd-test-*"]\ndeadline_ms = 60000') as qd:
        yield {name: Caller(qd.url, index) for name, index in indices.items()}


def match(field, text, **options):
    return {"match": {field: {"query": text, **options}}}


def in_title(text):
    return match("title", text, operator="and")


def or_exactly(query, title):
    return {"bool": {"should": [query, match("title.raw", title, boost=100)]}}


STEEL_WORKS = match("customer_name", "Acme Steel Works", operator="and")


@pytest.mark.parametrize(
    "query",
    [
        match("assignee", "jonathon"),
        match("patient_name", "Maria Fernandez", operator="and"),
        match("customer_name", "Acme Steel Holdings", operator="and"),
    ],
    ids=["assignee", "patient", "customer"],
)
def test_a_lookup_of_someone_absent_finds_nobody_else(proxy, query):
    assert proxy["records"].send({"query": query}).total == 0


@pytest.mark.parametrize(
    "query",
    [
        STEEL_WORKS,
        {"bool": {"must": [STEEL_WORKS, {"match_all": {}}]}},
        {"bool": {"must": [STEEL_WORKS, match("title", "acme steel works")]}},
        {"bool": {"must": [STEEL_WORKS, match("text", "privte")]}},
    ],
    ids=["alone", "beside an empty box", "beside the same words", "beside a typo"],
)
def test_a_match_on_a_customer_gives_that_customers_records(proxy, query):
    found = proxy["records"].send({"query": query}).ids
    assert sorted(found) == [f"Acme Steel Works {n}" for n in range(3)]


@pytest.mark.parametrize(
    ("index", "query"),
    [
        pytest.param("shop", all_words("東京の寿司"), id="Japanese"),
        pytest.param("shop", all_words("filter cartridge QF-B9"), id="another part number"),
        pytest.param("tools", in_title("XR2049"), id="another model number"),
        pytest.param("shop", all_words("skirt"), id="a real word beside shirt"),
        pytest.param("household", in_title("saxophone"), id="an unrelated thing"),
    ],
)
def test_a_search_for_what_is_not_sold_stays_empty(proxy, index, query):
    assert proxy[index].send({"query": query}).total == 0


@pytest.mark.parametrize("text", ["QF-B1", "filter cartridge QF-B1", "blue bolt"])
def test_one_exact_hit_is_not_padded(engine, proxy, text):
    body = {"query": all_words(text)}
    reply = proxy["shop"].send(body)
    assert (reply.ids, reply.total) == (engine["shop"].send(body).ids, 1)


@pytest.mark.parametrize(
    ("index", "query", "hit"),
    [
        ("shop", all_words("blue bolt"), "drink"),
        ("tools", in_title("hog ring pliers"), "Hog ring pliers"),
    ],
)
def test_one_exact_hit_is_not_buried_under_cheaper_strangers(proxy, index, query, hit):
    assert proxy[index].send({"query": query, "sort": [{"price": "asc"}]}).ids == [hit]


@pytest.mark.parametrize(
    ("index", "query", "others"),
    [
        ("shop", all_words("dog food"), {"salmon", "chicken"}),
        ("tools", in_title("cooktop 22 gas"), {"22 in. gas lawn mower", "22 ton gas log splitter"}),
    ],
)
def test_loosening_keeps_what_the_search_is_about(proxy, index, query, others):
    assert others.isdisjoint(proxy[index].send({"query": query}).ids)


@pytest.mark.parametrize(
    ("text", "negated"),
    [
        ("cookies without peanut", {"peanut", "peanut butter"}),
        ("peanut free cookies", {"peanut", "peanut butter"}),
        ("gluten free bread", {"wheat"}),
        ("biscuits without sugar", {"oat", "butter", "brown", "ginger"}),
    ],
)
def test_a_negation_is_not_turned_into_a_wish(proxy, text, negated):
    assert negated.isdisjoint(proxy["food"].send({"query": all_words(text)}).ids)


def test_reordering_does_not_promote_what_was_negated(proxy):
    reply = proxy["food"].send({"query": any_word("biscuits without sugar")})
    assert reply.ids[0] == "unsweetened"


def test_a_correction_keeps_an_exclusion(proxy):
    syntax = {"query": "cookeis -peanut", "fields": ["title", "body"], "default_operator": "AND"}
    assert proxy["food"].send({"query": {"query_string": syntax}}).ids == ["raisin"]


_EXACT_LAMP = {"term": {"title.raw": {"value": "Desk Lamp", "boost": 10}}}
EXACT = {
    "match": (match("title", "desk lamp"), "lamp"),
    "all words": (in_title("desk lamp"), "lamp"),
    "boosted title": (any_word("desk lamp", ["title^5", "body"]), "lamp"),
    "keyword among the fields": (any_word("Desk Lamp", ["title", "title.raw^10"]), "lamp"),
    "keyword in should": (or_exactly(match("title", "Desk Lamp"), "Desk Lamp"), "lamp"),
    "term": ({"bool": {"must": match("title", "desk lamp"), "should": _EXACT_LAMP}}, "lamp"),
    "stop words": (match("title", "out of the blue"), "film"),
    "stop words, boosted title": (any_word("out of the blue", ["title^5", "body"]), "film"),
    "stop words, keyword": (or_exactly(in_title("Out of the Blue"), "Out of the Blue"), "film"),
}


@pytest.mark.parametrize(("query", "hit"), EXACT.values(), ids=EXACT)
def test_a_hit_whose_title_is_the_query_stays_first(proxy, query, hit):
    assert proxy["titles"].send({"query": query}).ids[0] == hit


def test_an_exact_title_stays_first_when_reordering_is_forced(proxy):
    query, hit = EXACT["keyword in should"]
    assert proxy["titles"].send({"query": query}, mode="always").ids[0] == hit


def test_an_exact_title_stays_first_among_bare_titles(proxy):
    assert proxy["bare titles"].send({"query": match("title", "desk lamp")}).ids[0] == "lamp"


def test_an_exact_japanese_title_stays_first(proxy):
    assert proxy["shop"].send({"query": all_words("東京の地図")}).ids[0] == "tokyo"


@pytest.mark.parametrize(
    ("index", "text"), [("shop", "shirt"), ("furniture", "couch"), ("furniture", "telly stand")]
)
def test_a_word_that_the_engine_finds_is_not_corrected(engine, proxy, index, text):
    body = {"query": all_words(text)}
    reply = proxy[index].send(body)
    assert "spelling" not in reply.route
    assert set(reply.ids) == set(engine[index].send(body).ids) != set()


def test_a_real_word_is_not_corrected_to_suit_its_neighbour(proxy):
    assert "spelling" not in proxy["shop"].send({"query": all_words("linen skirt")}).route


def test_a_prefix_that_an_ngram_field_finds_is_not_corrected(proxy):
    options = {"boost": 10, "operator": "and"}
    start = match("title.word_start", "port ald", analyzer="standard", **options)
    whole = match("title.analyzed", "port ald", **options)
    text = {"bool": {"must": {"bool": {"should": [start]}}, "should": whole}}
    by_price = {
        "filter": {"exists": {"field": "price"}},
        "field_value_factor": {"field": "price", "modifier": "ln2p"},
    }
    scored = {"functions": [by_price], "score_mode": "sum"}
    query = {"function_score": {"query": {"dis_max": {"queries": [text]}}, **scored}}
    reply = proxy["towns"].send({"query": query, "timeout": "11s", "size": 9})
    assert ("spelling" in reply.route, reply.ids[0]) == (False, "port alden")


@pytest.mark.parametrize(
    ("facets", "text"),
    [
        ({"query": all_words("office chair"), "size": 0}, "office chair"),
        ({"query": within(all_words("desk lamp")), "size": 0}, "desk lamp"),
        ({"query": within(all_words("gardn hose")), "size": 0}, "gardn hose"),
        ({"query": within(all_words("red wall clock"))}, "red wall clock"),
    ],
    ids=["bare", "empty filter", "typo", "one hit"],
)
@pytest.mark.parametrize("brand", ["Halden", "Brisca"])
def test_a_facets_count_is_what_choosing_it_returns(proxy, facets, text, brand):
    offered = counts(proxy["shop"].send(facets | BY_BRAND).json, "brand")
    chosen = proxy["shop"].send({"query": within(all_words(text), brand=brand), **BY_BRAND})
    assert offered
    assert chosen.total == offered.get(brand, 0)


def test_a_facet_agrees_with_a_filtered_link_that_was_followed_before_it(proxy):
    link = {"query": within(in_title("tool bag"), brand="bolt")}
    proxy["tools"].send(link)
    facets = proxy["tools"].send({"query": within(in_title("tool bag")), **BY_BRAND})
    assert proxy["tools"].send(link).total == counts(facets.json, "brand")["bolt"]


@pytest.mark.parametrize(
    ("query", "mode", "size"),
    [
        pytest.param(any_word(f"{VAGUE} in the hills"), "always", 5, id="reordered"),
        pytest.param(any_word("warm blankit for camping"), None, 1, id="corrected"),
        pytest.param(all_words("red wool camping blanket"), None, 3, id="loosened"),
    ],
)
def test_small_pages_add_up_to_one_large_page(engine, proxy, query, mode, size):
    whole = proxy["sharded"].send({"query": query, "size": 128}, mode=mode)
    assert whole.ids != engine["sharded"].send({"query": query, "size": 128}).ids
    assert proxy["sharded"].walk({"query": query}, size, mode=mode) == whole.ids


def test_collapsed_pages_agree_and_keep_their_counts(engine, proxy):
    collapse = {"field": "family", "inner_hits": {"name": "best", "size": 2}}
    body = {"query": any_word(VAGUE), "size": 20, "collapse": collapse, **BY_BRAND}
    own, whole = engine["sharded"].send(body), proxy["sharded"].send(body, mode="always")
    assert (whole.total, whole.json["aggregations"]) == (own.total, own.json["aggregations"])
    assert proxy["sharded"].walk(body, 3, mode="always") == whole.ids


@pytest.mark.parametrize(
    ("text", "sort"),
    [("cieling fan", ["_score", {"sku": "asc"}]), ("ceilng fan", [{"sku": "desc"}])],
)
def test_search_after_reaches_every_corrected_hit_once(proxy, text, sort):
    ids = proxy["tools"].walk_after({"query": in_title(text), "size": 3, "sort": sort})
    assert sorted(ids) == [f"Ceiling fan model {letter}" for letter in "abcdefgh"]
