"""From a new order of the pool to the pins that make the cluster return it."""

import numpy as np
from numpy.typing import NDArray

from qd_middleware.candidates.source import Pool
from qd_middleware.dsl.plan import PLACED, Pin
from qd_middleware.predictors.evidence import Floats

Order = NDArray[np.intp]

_STEP = 1e-5
"""The least relative gap between two pins: about a hundred steps of the engine's 32-bit floats."""
_LEAST_SPAN = 1.1
"""The ratio of the highest pin to the lowest, where the hits' own scores are closer than that."""


def _changes_the_top(order: Order) -> bool:
    return bool((order[:PLACED] != np.arange(len(order))[:PLACED]).any())


def pins(pool: Pool, order: Order) -> tuple[Pin, ...]:
    """Deal the pool's own scores out again, so that they stay on the cluster's scale.

    The first ranks take the best scores. Documents pushed out of them take the scores that the
    promoted ones gave up. The rest keep theirs.
    """
    placed, rest = order[:PLACED], order[PLACED:]
    if not _changes_the_top(order) or pool.scores[0] <= 0:
        return ()
    targets = without_ties(pool.scores[: len(placed)].tolist())
    vacated = pool.scores[np.sort(placed[placed >= PLACED])].tolist()
    places = [*placed.tolist(), *rest[rest < PLACED].tolist()]
    documents = [pool.documents[place] for place in places]
    return tuple(
        Pin(document.index, document.id, score)
        for document, score in zip(documents, targets + vacated, strict=True)
    )


def shortlist_pins(pool: Pool, hits: int, order: Order, ranking: Floats) -> tuple[Pin, ...]:
    """Pins for the hits and the best neighbours, between the last hit's score and the first's.

    A score follows from the document's own merit and the hits', not from its rank, so a gap in the
    reply's scores does not tell of a neighbour that the caller cannot see.
    """
    first, last = float(pool.scores[0]), float(pool.scores[hits - 1])
    # A document that the guard holds up takes the merit of the best one below it.
    merits = np.maximum.accumulate(ranking[order][::-1])[::-1]
    kept = (order < hits) | (np.arange(len(order)) < PLACED)
    if last <= 0:
        return ()
    low = last * (1 + _STEP)
    span = max(first, low * _LEAST_SPAN) - low
    targets = (low + span / (1 + np.exp(ranking[:hits].mean() - merits[kept]))).tolist()
    return tuple(
        Pin(pool.documents[place].index, pool.documents[place].id, score)
        for place, score in zip(order[kept].tolist(), without_ties(targets), strict=True)
    )


def without_ties(scores: list[float]) -> list[float]:
    """Ties would fall to the engine's own order, so each score is lifted clear of the next."""
    lifted = [scores[-1]]
    for score in reversed(scores):
        lifted.append(max(score, lifted[-1] * (1 + _STEP)))
    return lifted[:0:-1]
