"""What the router knows about a reordering before it applies one."""

import math

import numpy as np

from qd_middleware.predictors.evidence import Floats
from qd_middleware.rerank.ordering import Order

PROSPECTS = ("expected_gain", "expected_lift", "newcomers", "semantic_gain")
DISCOUNTS = 1 / np.log2(np.arange(10) + 2)


def dcg(gains: Floats) -> float:
    """Discounted cumulative gain at ten."""
    return float(gains[:10] @ DISCOUNTS[: len(gains)])


def prospects(ranking: Floats, order: Order, cosines: Floats | None) -> dict[str, float]:
    """Compares the first page before and after, reading `ranking` as log odds of relevance."""
    chances = np.exp(ranking - ranking.max())
    before, after = dcg(chances), dcg(chances[order])
    return {
        "expected_gain": 1 - before / (after or 1),
        "expected_lift": (after - before) / float(chances.sum()),
        "newcomers": dcg((order >= 10).astype(float)),
        "semantic_gain": math.nan if cosines is None else dcg(cosines[order]) - dcg(cosines),
    }
