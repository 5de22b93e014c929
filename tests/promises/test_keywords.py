"""What people type, on indices whose analyzers, fields or titles get in the way."""

import pytest

from benchmarks.serving import serving
from tests.promises.caller import Caller
from tests.promises.products import all_words
from tests.promises.safety.indices import INDICES


@pytest.fixture(scope="module")
def proxy(upstream, make_index, warm, tmp_path_factory):
    state, names = (
        tmp_path_factory.mktemp("keywords-state"),
        "towns furniture titles tools household",
    )
    indices = {name: make_index(*INDICES[name]) for name in names.split()}
    indices["padded"] = make_index(*INDICES["household"])
    for index in indices.values():
        warm(index, state)
    padded = f'[index."{indices["padded"]}"]\nfew_hits = 10\ndeadline_ms = 60000\n'
    config = f'{padded}[index."qd-test-*"]\ndeadline_ms = 60000'
    with serving(upstream, state=state, config=config) as qd:
        yield {name: Caller(qd.url, index) for name, index in indices.items()}


def in_title(text, operator="and"):
    return {"query": {"match": {"title": {"query": text, "operator": operator}}}}


@pytest.mark.parametrize(
    ("text", "thing"), [("couch", "Leather sofa"), ("garbage can", "Trash can")]
)
def test_a_thing_is_found_by_another_name_from_the_first_search_on(proxy, text, thing):
    reply = proxy["household"].send(in_title(text))
    assert (reply.route, {title.rpartition(" ")[0] for title in reply.ids}) == ("meaning", {thing})


def test_a_close_thing_that_shares_a_word_is_no_other_name(proxy):
    assert proxy["household"].send(in_title("garbage truck")).ids == []


def test_a_rung_with_one_hit_is_padded_with_equally_close_documents_only_on_request(proxy):
    body = in_title("cheap black leather sofa")
    assert proxy["household"].send(body).ids == ["Leather sofa black"]
    reply = proxy["padded"].send(body)
    assert (reply.query, reply.total) == ("leather sofa", 5)
    assert reply.ids[0] == "Leather sofa black"


def test_two_words_are_enough_if_their_documents_are_close_in_meaning(proxy):
    assert proxy["tools"].send(in_title("hog pliers bag")).query == "hog pliers"


def test_a_product_that_no_document_names_is_not_dropped_however_close_the_rest_is(proxy):
    assert proxy["tools"].send(in_title("hog pliers holster")).ids == []


def test_words_that_an_unrelated_document_has_by_chance_are_no_answer(proxy):
    text = "how does a modern government make light work of a popular uprising"
    assert proxy["furniture"].send({"query": all_words(text)}).ids == []


def test_typos_are_corrected_on_a_field_of_ngrams(proxy):
    options = {"query": "coffe grnid", "boost": 10, "operator": "and"}
    start = {"match": {"title.word_start": options | {"analyzer": "standard"}}}
    text = {"bool": {"must": start, "should": {"match": {"title.analyzed": options}}}}
    by_price = {"field_value_factor": {"field": "price", "modifier": "ln2p"}}
    query = {"function_score": {"query": {"dis_max": {"queries": [text]}}, "functions": [by_price]}}
    hits = proxy["towns"].send({"query": query}).json["hits"]["hits"]
    assert hits[0]["_source"]["title"].endswith("coffee grinder")


def test_a_typo_is_corrected_to_a_synonym_that_only_the_analyzer_knows(proxy):
    assert {"corner", "folding"} <= set(proxy["furniture"].send({"query": all_words("setee")}).ids)


def test_a_corrected_text_puts_its_exact_title_first(proxy):
    assert proxy["titles"].send(in_title("desk lmap", "or")).ids[0] == "lamp"


def test_a_size_that_is_absent_goes_before_the_product(proxy):
    found = proxy["tools"].send(in_title("23.5 shower door nickel")).ids
    assert found == ["24 in. shower door nickel"]
