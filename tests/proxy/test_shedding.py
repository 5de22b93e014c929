"""A shed search falls back alone."""

from msgspec.structs import replace

from qd_middleware.cluster.admission import Admission
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.reasons import Reason


def refuse(admission, rescue, sheddable):
    raise GiveUp(Reason.OVERLOADED)


async def test_a_shed_search_leaves_nothing_for_the_next_or_for_its_count(
    live_pipeline, search, monkeypatch
):
    count = replace(search(), target=search().target.replace("_search", "_count"))
    async with live_pipeline() as live:
        with monkeypatch.context() as patch:
            patch.setattr(Admission, "admit", refuse)
            [shed] = (await live.pipeline.answer(search())).decisions
        later = [(await live.pipeline.answer(each)).decisions[0] for each in (count, search())]
    assert (shed.reason, shed.query) == (Reason.OVERLOADED, None)
    assert [decision.query for decision in later] == ["earthquake"] * 2
