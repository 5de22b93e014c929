"""What the router knows about a reordering before it applies one."""

import numpy as np

from qd_middleware.predictors.evidence import Floats
from qd_middleware.routing.ordering import Order

_DISCOUNTS = 1 / np.log2(np.arange(10) + 2)


def prospects(ranking: Floats, order: Order) -> dict[str, float]:
    """Reads `ranking` as log odds, and compares the first page before and after."""
    chances = np.exp(ranking - ranking.max())
    discounts = _DISCOUNTS[: len(order)]
    before, after = chances[:10] @ discounts, chances[order[:10]] @ discounts
    return {
        "expected_gain": float(1 - before / after),
        "expected_lift": float((after - before) / chances.sum()),
        "newcomers": float((order[:10] >= 10) @ discounts),
        "top_doubt": float(1 - chances[0]),
    }


PROSPECTS = ("expected_gain", "expected_lift", "newcomers", "top_doubt")
