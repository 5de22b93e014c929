"""The items of an `_msearch` agree with one another, and each keeps its place."""

import pytest

from tests.promises.caller import counts
from tests.promises.faults.rig import ALWAYS, HARD, TYPO, faulty, is_side, newcomer, search
from tests.promises.products import BY_BRAND, all_words, within
from tests.proxy.talk import Exchange, failure


def hits_and_facets(text):
    """What a shop's page sends once a brand is chosen."""
    hits = search(within(all_words(text), brand="Halden"))
    return [hits, search(all_words(text), size=0, **BY_BRAND)]


def assert_agree(reply):
    hits, facets = reply.json["responses"]
    assert hits["hits"]["total"]["value"] == counts(facets, "brand").get("Halden", 0)


@pytest.mark.parametrize("text", ["keeps warm", "warm glow", "gardn hose", "large yoga mat"])
def test_a_filtered_search_agrees_with_its_unfiltered_facets(url, store, text):
    reply = newcomer(url, store).batch(hits_and_facets(text))
    assert reply.json["responses"][0]["hits"]["hits"]
    assert_agree(reply)


@pytest.mark.parametrize("number", range(4))
def test_a_search_and_its_facets_agree_whichever_side_search_fails(node, url, store, number):
    def that_one(seen):
        return is_side(seen) and len(node.seen) > number

    with faulty(node, Exchange.fail, that_one, times=1):
        assert_agree(newcomer(url, store).batch(hits_and_facets("gardn hose")))


def test_a_refused_rewrite_keeps_its_slot_when_filter_path_hides_errors(url, store, engine):
    padding = [{"term": {"family": f"f{n}"}} for n in range(1005)]
    crowded = search({"bool": {"must": HARD["query"], "should": padding}})
    path = "_msearch?filter_path=responses.hits.hits._id"
    items = newcomer(url, store, ALWAYS).batch([crowded, TYPO], path).json["responses"]
    slots = [[hit["_id"] for hit in item["hits"]["hits"]] for item in items]
    assert [len(ids) for ids in slots] == [10, 8]
    assert slots[0] == engine.send(crowded).ids


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_item_is_relayed_and_pauses_side_searches(node, url, store, status):
    def refuse_the_first_item(exchange):
        exchange.forward_edited(lambda result: result["responses"].__setitem__(0, failure(status)))

    with faulty(node, refuse_the_first_item, lambda seen: "_msearch" in seen.target) as batches:
        items = newcomer(url, store).batch([TYPO, HARD]).json["responses"]
    node.seen.clear()
    newcomer(url, store).send(TYPO)
    assert ([item["status"] for item in items], len(batches)) == ([status, 200], 1)
    assert [seen.json for seen in node.seen] == [TYPO]
