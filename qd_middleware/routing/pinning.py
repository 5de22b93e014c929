"""Turning a case's new order into the pins of its plan."""

import numpy as np
from msgspec.structs import replace

from qd_middleware.rerank.ordering import pins
from qd_middleware.routing.case import Case


async def pin(case: Case) -> Case:
    """A pin names its index only if another index has the same id, so it outlives an alias swap."""
    if not case.order:
        return case
    pool = await case.pool()
    pinned = pins(pool, np.array(case.order))
    ids = list({each.id: None for each in pinned})
    count = case.searcher.side.total
    if pool.unique_ids or await count({"ids": {"values": ids}}, len(ids) + 1) <= len(ids):
        pinned = tuple(replace(each, index=None) for each in pinned)
    return replace(case, pins=pinned)
