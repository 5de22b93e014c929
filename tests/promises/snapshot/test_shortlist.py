"""Rescues from the snapshot, which lags the cluster and holds documents hidden from callers."""

import shutil

import pytest

from tests.promises.caller import Caller, counts, shown
from tests.promises.faults.rig import newcomer
from tests.promises.products import BY_BRAND, VAGUE, all_words, any_word, within
from tests.proxy.talk import eventually

HARD = {"query": any_word(VAGUE)}
COUCH = {"query": any_word("couch")}


def caller(rig, index):
    """One for which nothing is remembered, once the proxy has taken the snapshot up."""
    eventually(lambda: newcomer(rig[1], index).send(COUCH).route == "meaning")
    rig[0].reset()
    return newcomer(rig[1], index)


def replica(state, source, name):
    """Gives the index `name` a copy of another's snapshot."""
    shutil.copytree(state / "indices" / source, state / "indices" / name)
    return name


def sizes(node):
    """The `size` of each request that the cluster got."""
    return [seen.json.get("size") for seen in node.seen]


def test_a_hard_search_costs_one_more_search_and_keeps_its_matches(rig, store, engine):
    body = HARD | BY_BRAND
    user = caller(rig, store)
    user.send({**body, "size": 0})  # Its words are then known to be spelled right.
    rig[0].reset()
    reply, own = user.send(body), engine.send(body)
    newcomers = set(reply.ids) - set(own.ids)
    assert (reply.route, sizes(rig[0])) == ("semantic", [None, len(newcomers)])
    assert (reply.total, reply.json["aggregations"]) == (own.total, own.json["aggregations"])


def test_documents_from_below_the_top_ten_rise_without_being_fetched(rig, store, engine):
    reply = caller(rig, store).send(HARD, mode="semantic")
    assert set(reply.ids) - set(engine.send(HARD).ids)
    assert sizes(rig[0]) == [10, None]


@pytest.mark.parametrize("size", [3, 10])
@pytest.mark.parametrize("more", [{}, {"_source": False}])
def test_pages_give_each_match_once_though_nothing_is_remembered(rig, store, engine, size, more):
    caller(rig, store)
    total, ids = engine.send(HARD).total, []
    for start in range(0, total, size):
        page = {**HARD, **more, "from": start, "size": size}
        ids += newcomer(rig[1], store).send(page).ids
    assert len(ids) == len(set(ids)) == total


def test_under_a_narrow_filter_the_hits_are_fetched(rig, store, engine):
    body = {"query": within(any_word(f"{VAGUE} blanket"), brand="Halden")}
    reply = caller(rig, store).send(body, mode="semantic")
    assert 100 in sizes(rig[0])
    assert {hit["_source"]["brand"] for hit in reply.json["hits"]["hits"]} == {"Halden"}
    assert reply.total == engine.send(body).total


def test_new_and_changed_documents_do_not_fall(rig, state, store, make_store, upstream):
    best = {"title": "Parka", "body": f"It {VAGUE}.", "tenant": "acme"}
    index = replica(state, store, make_store({"new": best, "f0": best}))
    assert set(Caller(upstream, index).send(HARD).ids[:2]) == {"new", "f0"}
    reply = caller(rig, index).send(HARD, mode="semantic")
    assert (set(reply.ids[:2]), sizes(rig[0])[0]) == ({"new", "f0"}, 10)


def test_deleted_documents_leave_no_gap(rig, state, store, make_store, cluster):
    gone = caller(rig, store).send(HARD, mode="semantic").ids[:5]
    index = replica(state, store, make_store())
    for id in gone:
        cluster.delete(index=index, id=id, refresh=True)
    reply = caller(rig, index).send(HARD, mode="semantic")
    assert (reply.route, len(reply.ids)) == ("semantic", 10)
    assert set(gone).isdisjoint(reply.ids)


def test_a_snapshot_of_other_text_leaves_the_rescue_to_the_probe(rig, state, store, make_store):
    others = {
        f"f{n}": {"title": f"Coat {n}", "body": f"It keeps {n} people warm on a cold day."}
        for n in range(128)
    }
    reply = caller(rig, replica(state, store, make_store(others))).send(HARD, mode="always")
    assert "expansion" in reply.route and 100 in sizes(rig[0])


def test_hidden_neighbours_leave_no_trace_in_the_reply(rig, state, store, make_store, warm):
    parka = {
        "title": "Nightingale parka",
        "body": "Stay cosy in winter; day wear.",
        "tenant": "zenith",
    }
    warm(index := make_store({f"secret{n}": parka for n in range(4)}), state)
    reply = caller(rig, replica(state, index, f"{index}-acme")).send(HARD, mode="semantic")
    assert b"secret" in rig[0].seen[-1].body
    assert len(reply.ids) == 10 and "secret" not in shown(reply)


def test_a_search_with_no_hits_is_answered_by_meaning(rig, store, engine):
    reply = caller(rig, store).send(COUCH)
    assert engine.send(COUCH).total == 0
    assert sorted(reply.ids) == ["acme-0", "acme-1", "acme-2"]


def test_an_answer_by_meaning_has_facets_that_agree_with_their_clicks(rig, store):
    user = caller(rig, store)
    facets = counts(user.send(COUCH | BY_BRAND).json, "brand")
    clicked = {
        brand: newcomer(rig[1], store).send({"query": within(COUCH["query"], brand=brand)}).total
        for brand in facets
    }
    assert facets == clicked == {"Halden": 1, "Norvik": 2}


@pytest.mark.parametrize(
    "query",
    [
        any_word("volcano"),
        all_words("couch cushions"),
        any_word("couch XR2040"),
        any_word("couch 3"),
        any_word("not couch"),
        {"simple_query_string": {"query": '"comfy couch"'}},
        {"match_phrase": {"title": "comfy couch"}},
        {"match": {"brand": "couch"}},
        within(all_words("couch"), tenant="zenith"),
    ],
    ids=[
        "unrelated",
        "partly held",
        "model",
        "number",
        "negated",
        "quoted",
        "phrase",
        "condition",
        "filtered",
    ],
)
def test_other_searches_with_no_hits_stay_empty(rig, store, query):
    reply = caller(rig, store).send({"query": query})
    assert (reply.total, reply.route) == (0, "pass")


def test_meaning_does_not_tell_of_hidden_documents(rig, state, store):
    fridge = {"query": any_word("fridge")}
    assert caller(rig, store).send(fridge).total == 3
    reply = caller(rig, replica(state, store, f"{store}-acme")).send(fridge)
    assert (reply.total, reply.route, reply.reason) == (0, "pass", usual_reason(rig, store))


def usual_reason(rig, store):
    """The reason that a search gets when nothing at all is close to it."""
    return newcomer(rig[1], store).send({"query": any_word("volcano")}).reason


@pytest.mark.parametrize("options", [{}, {"fuzziness": "AUTO"}])
def test_a_question_that_the_index_cannot_answer_is_as_hard_in_auto_as_in_observe(
    rig, store, options
):
    question = "How do I reset my password on a laptop?"
    body = {"query": {"match": {"body": {"query": question, **options}}}}
    user = caller(rig, store)
    auto, observed = (
        float(user.send(body, mode=mode).headers["X-QD-Difficulty"]) for mode in ("auto", "observe")
    )
    assert auto == observed > 0.25
