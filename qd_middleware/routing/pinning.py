"""Settling how a case's pins name their documents."""

from msgspec.structs import replace

from qd_middleware.routing.case import Case


async def pin(case: Case) -> Case:
    """A pin names its index only if another index has the same id, so it outlives an alias swap."""
    if not case.pins:
        return case
    pool = await case.pool()
    pinned = case.pins
    ids = list({each.id: None for each in pinned})
    count = case.searcher.side.total
    if pool.unique_ids or await count({"ids": {"values": ids}}, len(ids) + 1) <= len(ids):
        pinned = tuple(replace(each, index=None) for each in pinned)
    return replace(case, pins=pinned)
