"""What one request leaves behind, and who finds it."""

import asyncio
from types import SimpleNamespace

import pytest

from qd_middleware.cache import store
from qd_middleware.routing import decision_cache
from qd_middleware.util.reasons import Reason
from tests.pipeline.scripted import EASY, HARD, Reverse, Script, scripted


@pytest.fixture
async def rig(monkeypatch):
    rig = SimpleNamespace(script=Script(HARD), reverse=Reverse(), now=1000.0)
    clock = SimpleNamespace(time=lambda: rig.now, monotonic=lambda: rig.now)
    for module in (store, decision_cache):
        monkeypatch.setattr(module, "time", clock)
    async with scripted(rig.script, rig.reverse) as rig.search:
        yield rig


async def test_a_repeated_search_follows_its_decision(rig):
    first, again = await rig.search(), await rig.search()
    assert (again.remembered, again.plan, rig.script.pools) == (True, first.plan, 1)


async def test_an_easy_search_is_remembered_once_it_has_been_answered(rig):
    rig.script.scores = EASY
    first = await rig.search()
    await asyncio.sleep(0)
    rig.script.sent = []
    later = await rig.search(offset=10)
    assert (first.searches, first.remembered, later.remembered) == (1, False, True)
    assert (later.difficulty, len(rig.script.sent)) == (first.difficulty, 1)


async def test_no_decision_reaches_a_caller_with_another_header(rig):
    await rig.search(Origin="a")
    rig.script.words = "wind"
    assert not (await rig.search(Origin="b")).remembered
    assert rig.reverse.runs == 2


async def test_callers_with_the_same_pool_share_its_order(rig):
    first, second = await rig.search(Ray="1"), await rig.search(offset=10, Ray="2")
    assert (second.plan, rig.script.pools, rig.reverse.runs) == (first.plan, 2, 1)


async def test_a_fallback_is_for_later_pages_and_not_for_the_next_first_page(rig):
    rig.reverse.fault = TimeoutError()
    await rig.search(Ray="1")
    rig.reverse.fault = None
    later = await rig.search(offset=10, Ray="2")
    assert (later.route, later.reason) == ((), Reason.FIRST_PAGE_FELL_BACK)
    assert (await rig.search(Ray="1")).route == ("reverse",)


async def test_a_page_past_the_end_of_a_fallback_stays_as_typed(rig):
    rig.reverse.fault = TimeoutError()
    await rig.search()
    rig.reverse.fault = None
    assert (await rig.search(offset=500)).reason is Reason.FIRST_PAGE_FELL_BACK


async def test_a_caller_whose_first_page_fell_back_stays_so_beside_anothers_rescue(rig):
    rig.reverse.fault = TimeoutError()
    await rig.search(Cookie="mine")
    rig.reverse.fault = None
    await rig.search(Cookie="theirs")
    assert (await rig.search(offset=10, Cookie="mine")).route == ()


async def test_a_search_that_passed_does_not_hide_anothers_fallback(rig):
    rig.script.scores = EASY
    assert (await rig.search(Shop="theirs", offset=10)).route == ()
    rig.script.scores, rig.reverse.fault = HARD, TimeoutError()
    await rig.search(Shop="mine", Ray="1")
    rig.reverse.fault = None
    later = await rig.search(Shop="mine", Ray="2", offset=10)
    assert later.reason is Reason.FIRST_PAGE_FELL_BACK


async def test_a_fallback_does_not_replace_a_good_decision(rig):
    first = await rig.search(Ray="1")
    for ray in "12":
        rig.script.statuses = [500]
        assert (await rig.search(Ray=ray)).reason is Reason.RESCUE_REFUSED
    for ray in "13":
        assert (await rig.search(offset=10, Ray=ray)).plan == first.plan


@pytest.mark.parametrize("fault", [None, TimeoutError()])
async def test_reading_later_pages_renews_nothing(rig, fault):
    rig.reverse.fault = fault
    await rig.search()
    rig.reverse.fault, runs = None, []
    for _ in range(4):
        rig.now += 80
        await rig.search(offset=10)
        runs.append(rig.reverse.runs)
    assert runs == [1, 1, 1, 2]


async def test_an_old_decision_is_not_carried_out_after_a_429(rig):
    await rig.search()
    rig.now += 200
    rig.script.sent, rig.script.status = [], 429
    assert ((await rig.search()).route, rig.script.sent) == ((), ["original"])


async def test_a_walk_does_not_begin_on_a_decision_that_is_about_to_expire(rig):
    await rig.search()
    rig.now += 200
    assert not (await rig.search()).remembered
    rig.now += 200
    assert (await rig.search(offset=10)).remembered
