import json
from urllib.parse import unquote

import pytest
import urllib3

from benchmarks.serving import serving

CAT = ["spotted fur", "river prey", "young cubs", "strong jaws", "night hunt", "big paws"]
CAR = ["leather seats", "top speed", "oil change", "disc brakes", "new tyres", "used prices"]
DOCUMENTS = {
    **{
        f"cat-{n}": {
            "text": f"The jaguar, the jaguar! A wild rainforest cat: {words}.",
            "shop": "a",
        }
        for n, words in enumerate(CAT)
    },
    **{
        f"car-{n}": {
            "text": f"The Jaguar is a luxury sports car with a V8 engine: {words}.",
            "shop": "b",
        }
        for n, words in enumerate(CAR)
    },
}


@pytest.fixture(scope="module", params=["embeddings", "words alone"])
def search(request, upstream, make_index):
    index = make_index(DOCUMENTS)
    config = f'[index."{index}"]\ndeadline_ms = 20000\n'
    config += '[embedder]\nmodel = "none"\n' if request.param == "words alone" else ""
    with serving(upstream, config=config) as proxy:

        def run(text, mode="disambiguation", ask=True, operator="or", **body):
            headers = {"X-QD-Mode": mode} | ({"X-QD-Senses": "true"} if ask else {})
            body["query"] = {"match": {"text": {"query": text, "operator": operator}}}
            target = f"{proxy.url}/{index}/_search"
            reply = urllib3.request("POST", target, json={"size": 12} | body, headers=headers)
            kinds = [hit["_id"][:3] for hit in reply.json()["hits"]["hits"]]
            return kinds, json.loads(unquote(reply.headers.get("X-QD-Senses", "[]")))

        yield run


def test_without_context_the_top_hits_are_spread_over_the_senses(search):
    assert search("jaguar", mode="off")[0][:4] == ["cat"] * 4
    assert search("jaguar")[0][:4] == ["cat", "car", "cat", "car"]


@pytest.mark.parametrize("mode", ["disambiguation", "auto"])
def test_each_choice_leads_to_its_own_sense(search, mode):
    _, choices = search("jaguar", mode)
    found = [set(search(each["query"], "off", operator="and")[0]) for each in choices]
    assert sorted(map(sorted, found)) == [["car"], ["cat"]]


def test_a_label_is_a_phrase_of_the_hits_around_the_query(search):
    labels = [each["label"].lower() for each in search("jaguar")[1]]
    assert sorted(labels) == ["jaguar luxury sports car", "jaguar wild rainforest cat"]


def test_a_context_word_lifts_its_whole_sense(search):
    assert search("jaguar brakes", mode="off")[0][:3] == ["car", "cat", "cat"]
    assert search("jaguar brakes") == (["car"] * 6 + ["cat"] * 6, [])


def test_choices_are_sent_only_when_asked_for(search):
    assert search("jaguar", ask=False)[1] == []


def test_a_word_with_one_sense_is_left_alone(search):
    assert search("rainforest") == (["cat"] * 6, [])


def test_no_choice_comes_from_documents_that_a_filter_hides(search):
    assert search("jaguar", post_filter={"term": {"shop": "a"}}) == (["cat"] * 6, [])
