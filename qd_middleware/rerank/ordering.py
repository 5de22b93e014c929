"""From a new order of the pool to the pins that make the cluster return it."""

import numpy as np
from numpy.typing import NDArray

from qd_middleware.candidates.source import Pool
from qd_middleware.dsl.plan import PLACED, Pin

Order = NDArray[np.intp]

_STEP = 1e-5
"""The least relative gap between two pins: about a hundred steps of the engine's 32-bit floats."""


def changes_the_top(order: Order) -> bool:
    return bool((order[:PLACED] != np.arange(len(order))[:PLACED]).any())


def pins(pool: Pool, order: Order) -> tuple[Pin, ...]:
    """Deal the pool's own scores out again, so that they stay on the cluster's scale.

    The first ranks take the best scores. Documents pushed out of them take the scores that the
    promoted ones gave up. The rest keep theirs.
    """
    placed, rest = order[:PLACED], order[PLACED:]
    if not changes_the_top(order) or pool.scores[0] <= 0:
        return ()
    # Ties would fall to the engine's own order, so lift each score clear of the next.
    targets = pool.scores[: len(placed)].tolist()
    for rank in reversed(range(len(targets))):
        below = targets[rank + 1] if rank + 1 < len(targets) else targets[rank]
        targets[rank] = max(targets[rank], below * (1 + _STEP))
    vacated = pool.scores[np.sort(placed[placed >= PLACED])].tolist()
    places = [*placed.tolist(), *rest[rest < PLACED].tolist()]
    documents = [pool.documents[place] for place in places]
    return tuple(
        Pin(document.index, document.id, score)
        for document, score in zip(documents, targets + vacated, strict=True)
    )
