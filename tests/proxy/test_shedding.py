"""A search that is cut short still agrees with the counts of its text."""

import pytest
from msgspec.structs import replace

from qd_middleware.cluster.admission import Admission
from qd_middleware.util.errors import GiveUp


def refuse(load, rescue):
    raise GiveUp("overloaded")


@pytest.mark.parametrize(("counted_first", "read_as"), [(True, "earthquake"), (False, None)])
async def test_a_shed_search_and_its_count_read_the_text_alike(
    going_live, search, monkeypatch, counted_first, read_as
):
    short_page = search(params="?size=3")  # Too short to screen, so the pool is fetched first.
    count = replace(search(), target=search().target.replace("_search", "_count"))
    async with going_live() as live:
        if counted_first:
            await live.pipeline.answer(count)
        with monkeypatch.context() as patch:
            patch.setattr(Admission, "admit", refuse)
            [shed] = (await live.pipeline.answer(short_page)).decisions
        [counted] = (await live.pipeline.answer(count)).decisions
    assert shed.reason == "overloaded"
    assert shed.query == counted.query == read_as
