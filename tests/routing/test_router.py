"""Which strategies run, and how their scores compose."""

import numpy as np
import pytest

from qd_middleware import Proposal, Stage
from qd_middleware.util.reasons import Reason
from tests.pipeline.scripted import EASY, HARD, Reverse, Script, scripted


class Proposing:
    def __init__(self, name, stage, make):
        self.name, self.stage, self._make = name, stage, make

    async def propose(self, case):
        return Proposal("Proposed.", **self._make(case))


def lifting(place, by):
    return np.eye(len(HARD))[place] * by


@pytest.mark.parametrize(("effort", "pools"), [(0.55, 0), (1, 1)])
async def test_effort_moves_the_early_exit(effort, pools):
    async with scripted(script := Script(EASY), Reverse(), effort=effort) as search:
        await search()
    assert script.pools == pools


@pytest.mark.parametrize("mode", ["always", "reverse"])
async def test_a_mode_overrules_the_early_exit(mode):
    async with scripted(Script(EASY), Reverse()) as search:
        assert (await search(mode=mode)).route == ("reverse",)


async def test_a_strategy_that_the_index_does_not_list_runs_only_by_name():
    async with scripted(Script(HARD), Reverse(), strategies=()) as search:
        assert (await search()).route == ()
        assert (await search(mode="reverse")).route == ("reverse",)


async def test_a_plugins_change_survives_a_later_score_from_the_model():
    plugin = Proposing("mine", Stage.WORDS, lambda c: {"ranking": c.ranking + lifting(7, 100)})
    model = Proposing("model", Stage.MEANING, lambda c: {"ranking": lifting(3, 1), "signals": {}})
    async with scripted(Script(HARD), model, plugin) as search:
        decision = await search(mode="always")
    assert decision.route == ("mine", "model")
    assert [pin.id for pin in decision.plan.pins[:2]] == ["7", "3"]


async def test_an_order_that_changes_nothing_passes():
    same = Proposing("same", Stage.FINAL, lambda case: {"ranking": case.ranking})
    async with scripted(script := Script(HARD), same) as search:
        assert ((await search()).route, script.sent) == ((), ["original"])


@pytest.mark.parametrize(
    ("stage", "proposal"),
    [
        (Stage.TEXT, {"ranking": np.zeros(12)}),
        (Stage.FINAL, {"text": "other"}),
        (Stage.FINAL, {"ranking": np.zeros(3)}),
    ],
)
async def test_a_strategy_is_held_to_its_stage(stage, proposal):
    async with scripted(Script(HARD), Proposing("odd", stage, lambda case: proposal)) as search:
        decision = await search()
    assert (decision.route, decision.reason) == ((), Reason.BAD_PROPOSAL)
