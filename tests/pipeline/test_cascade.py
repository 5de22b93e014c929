"""The order of the stages, and what a fault in each leaves."""

import pytest

from qd_middleware.dsl.plan import UNCHANGED
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.reasons import Reason
from tests.pipeline.scripted import EASY, HARD, Respell, Reverse, Script, scripted


async def test_an_easy_search_exits_after_the_callers_own_request():
    async with scripted(script := Script(EASY), Reverse()) as search:
        decision = await search()
    assert (decision.route, script.sent, script.pools) == ((), ["original"], 0)


async def test_a_hard_search_is_reordered_from_the_candidate_source():
    async with scripted(script := Script(HARD), Reverse()) as search:
        decision = await search()
    assert (script.sent[:2], script.pools) == (["original", "rewritten"], 1)
    assert decision.route == ("reverse",)
    assert decision.plan.pins[0].id == "11"


async def test_the_mode_off_predicts_nothing_and_runs_no_strategy():
    async with scripted(Script(HARD), reverse := Reverse()) as search:
        decision = await search(mode="off")
        assert (decision.difficulty, decision.reason, reverse.runs) == (None, Reason.OFF, 0)


async def test_a_respelled_search_does_not_exit_early():
    async with scripted(Script(EASY), Respell(), Reverse()) as search:
        decision = await search("solr roof")
    assert (decision.route, decision.query) == (("respell", "reverse"), "solar roof")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (ZeroDivisionError(), Reason.ERROR),
        (TimeoutError(), Reason.DEADLINE),
        (GiveUp(Reason.OVERLOADED), Reason.OVERLOADED),
    ],
)
async def test_a_fault_at_any_stage_leaves_the_search_as_typed(fault, reason):
    respell, reverse = Respell(), Reverse()
    async with scripted(Script(HARD), respell, reverse) as search:
        reverse.fault = fault
        unordered = await search("solr roof")
        respell.fault = fault
        untouched = await search("solr roof")
    for decision in (unordered, untouched):
        assert (decision.route, decision.plan, decision.reason) == ((), UNCHANGED, reason)


async def test_a_refused_rewrite_gives_the_reply_that_is_already_there():
    async with scripted(script := Script(HARD, statuses=[500]), Reverse()) as search:
        decision = await search()
    assert (decision.route, decision.reason) == ((), Reason.RESCUE_REFUSED)
    assert script.sent == ["original", "rewritten"]


@pytest.mark.parametrize(("status", "sent"), [(500, 2), (429, 1), (503, 1)])
async def test_a_later_page_is_sent_again_unless_the_cluster_is_busy(status, sent):
    async with scripted(script := Script(HARD), Reverse()) as search:
        await search()
        script.sent, script.statuses = [], [status]
        await search(offset=10)
    assert script.sent == ["rewritten"] * sent
