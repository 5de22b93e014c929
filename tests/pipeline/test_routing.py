import asyncio

import numpy as np
import pytest

from qd_middleware import Proposal, QdError, Stage, register_strategy
from qd_middleware.cluster.admission import Admission
from qd_middleware.datasets.collection import load_collection
from qd_middleware.strategies import registry
from qd_middleware.util.errors import GiveUp
from tests.proxy.talk import call

HARD = "trouble falling asleep at night"


def ids(result):
    return [hit["_id"] for hit in result.response["hits"]["hits"]]


class Backwards:
    name, stage = "backwards", Stage.FINAL

    async def propose(self, case):
        pool = await case.pool()
        return Proposal("Reversed.", ranking=np.arange(len(pool.documents), dtype=float))


class Thesaurus:
    name, stage = "thesaurus", Stage.TEXT

    async def propose(self, case):
        return Proposal("A baker's word.", text=case.search.text.replace("starter", "leaven"))


class Broken:
    name, stage = "broken", Stage.FINAL

    async def propose(self, case):
        raise ZeroDivisionError


class Slow:
    name, stage = "slow", Stage.FINAL

    async def propose(self, case):
        await asyncio.sleep(60)


@pytest.fixture(autouse=True)
def _no_registered_strategies(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def test_observe_predicts_and_changes_nothing(middleware):
    qd = middleware()
    observed = qd.search(HARD, mode="observe")
    assert 0 <= observed.decision.difficulty <= 1
    assert "top_closeness" in observed.decision.predictors
    assert (observed.decision.route, ids(observed)) == ((), ids(qd.search(HARD, mode="off")))


@pytest.mark.parametrize("mode", ["expansion", "semantic", "reformulation"])
def test_a_forced_strategy_runs_alone_and_explains_itself(middleware, mode):
    decision = middleware().search(HARD, mode=mode).decision
    assert decision.route == (mode,)
    assert decision.notes[mode]


def test_more_effort_rescues_more(middleware, sample):
    texts = load_collection(sample).topics.values()
    rescued = []
    for effort in (0, 0.55, 1):
        qd = middleware(f"effort = {effort}")
        routes = [qd.search(text).decision.route for text in texts]
        rescued.append(sum("semantic" in route and "spelling" not in route for route in routes))
    assert 0 == rescued[0] < rescued[1] < rescued[2]


def test_a_clearly_easy_query_costs_one_search(middleware):
    decision = middleware().search("sourdough starter").decision
    assert (decision.label, decision.route, decision.searches) == ("very_easy", (), 1)


def test_an_easy_search_is_decided_alike_with_and_without_its_own_reply(middleware, sample):
    qd, texts = middleware(), [*load_collection(sample).topics.values(), "sourdough startr"]
    costs = set()
    for text in texts:
        own, probed = (
            qd.search({"query": {"match": {"text": text}}, "size": size}).decision
            for size in (10, 3)
        )
        assert (own.label, own.route, own.query) == (probed.label, probed.route, probed.query)
        costs.add(own.searches)
    assert min(costs) == 1 < max(costs)


def test_a_strategy_for_the_text_sees_even_an_easy_search(middleware):
    register_strategy(Thesaurus())
    decision = middleware('strategies = ["thesaurus"]').search("sourdough starter").decision
    assert decision.query == "sourdough leaven"


def test_a_repeated_rescue_costs_one_search(middleware):
    qd = middleware("deadline_ms = 60000", live=True)
    first, again = (qd.search(HARD, mode="always") for _ in range(2))
    assert first.decision.searches > again.decision.searches == 1
    assert (again.decision.route, ids(again)) == (first.decision.route, ids(first))


def test_a_query_without_hits_is_the_hardest(middleware):
    decision = middleware().assess("qqzzxx")
    assert (decision.difficulty, decision.label) == (1, "very_hard")


def test_a_rule_fixes_the_route_of_a_class(middleware):
    label = middleware().assess(HARD).label
    qd = middleware(f'routes = {{ {label} = ["reformulation"], "*" = [] }}')
    assert qd.search(HARD).decision.route == ("reformulation",)
    assert qd.search("sourdough starter").decision.route == ()


def test_a_rule_for_a_class_that_the_model_lacks_is_refused(middleware):
    with pytest.raises(QdError, match=r'no class "tough"\. Its classes are very_hard'):
        middleware('routes = { tough = ["semantic"] }')


def test_a_protected_query_is_never_rescued(middleware):
    decision = middleware(f'protected_queries = ["{HARD.upper()}"]').search(HARD, mode="always")
    assert (decision.decision.route, decision.decision.reason) == ((), "protected")


def test_a_registered_strategy_sets_the_order(middleware):
    register_strategy(Backwards())
    qd, body = middleware(), {"query": {"match": {"text": HARD}}, "size": 100}
    before = ids(qd.search(body, mode="off"))
    assert ids(qd.search(body, mode="backwards"))[:3] == before[::-1][:3]


def test_a_plugin_is_loaded_from_the_settings(middleware):
    qd = middleware('routes = { "*" = ["backwards"] }', top=f'plugins = ["{__name__}:Backwards"]')
    assert qd.search(HARD).decision.route == ("backwards",)


@pytest.mark.parametrize(
    ("strategy", "deadline", "reason"), [(Broken(), 60_000, "error"), (Slow(), 300, "deadline")]
)
def test_a_failed_rescue_gives_the_original_result(middleware, strategy, deadline, reason):
    register_strategy(strategy)
    qd = middleware(f"deadline_ms = {deadline}", live=True)
    result = qd.search(HARD, mode=f"semantic,{strategy.name}")
    assert (result.decision.route, result.decision.reason) == ((), reason)
    assert ids(result) == ids(qd.search(HARD, mode="off"))


def test_without_the_embedder_it_goes_on_and_says_so(middleware, tmp_path):
    qd = middleware(top=f'[embedder]\nmodel = "{tmp_path}"')
    assert "Going on without `semantic`" in qd.notices[0]
    assert qd.search(HARD, mode="always").decision.route == ("expansion",)


@pytest.mark.parametrize(
    ("texts", "query"),
    [
        (["Die Katze schläft auf dem Sofa", "Eine Katze jagt Mäuse", "Katze und Hund"], "Katze"),
        (["KX 4410 BN7 rev3", "KX 4411 ZT2 rev1", "KX 9000 BN7 rev2"], "KX BN7"),
    ],
    ids=["German", "part numbers"],
)
def test_text_that_the_embedder_cannot_read_keeps_its_order(middleware, make_index, texts, query):
    index = make_index({str(n): {"text": text} for n, text in enumerate(texts)})
    decision = middleware(index=index).search(query, mode="always").decision
    assert (decision.route, decision.reason) == ((), "unreadable_text")


def test_a_document_indexed_with_comments_does_not_stop_a_rescue(
    middleware, make_index, sample, upstream
):
    index = make_index(
        {each.id: {"text": each.text} for each in load_collection(sample).documents()}
    )
    source = b'{"text": /* as imported */ "Trouble falling asleep at night."}'
    json = [("Content-Type", "application/json")]
    assert call(upstream, "PUT", f"/{index}/_doc/odd?refresh", source, json).status == 201
    body = {"query": {"match": {"text": HARD}}, "_source": False}
    assert middleware(index=index).search(body, mode="expansion").decision.route == ("expansion",)


def test_missed_deadlines_shed_new_rescues_until_a_place_is_free():
    load = Admission()
    for rescue in range(13):
        load.admit(rescue)
    for rescue in range(3, 13):
        load.release(rescue, late=True)
    load.admit(0)
    with pytest.raises(GiveUp, match="overloaded"):
        load.admit("new")
    load.release(0, late=False)
    load.admit("new")


def test_with_nothing_cached_the_words_and_the_top_openings_rescue(middleware, make_index, sample):
    documents = load_collection(sample).documents()
    index = make_index({each.id: {"text": f"Unseen. {each.text}"} for each in documents})
    qd = middleware("deadline_ms = 60000", index=index, live=True)
    decision = qd.search("the best way to keep a house warm at night", mode="always").decision
    assert decision.route == ("reformulation", "expansion", "semantic")
    assert "embeddings of 12 of the top" in decision.notes["semantic"]
