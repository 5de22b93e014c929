"""From a new ranking of the pool to the pins that make the cluster return it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qd_middleware.candidates.source import Pool
from qd_middleware.dsl.plan import PLACED, Pin
from qd_middleware.predictors.evidence import Evidence, Floats
from qd_middleware.rerank.signals import are_titles
from qd_middleware.text.terms import Terms

Order = NDArray[np.intp]

_HEADING = 12
"""The opening content words of a document, where its title is."""
_STEP = 1e-5
"""The least relative gap between two pins: about a hundred steps of the engine's 32-bit floats."""


@dataclass(frozen=True)
class Guard:
    """Keeps exact matches on top, whatever a strategy thinks of them."""

    first: NDArray[np.bool_]
    """Documents that stay above all the others."""
    keeps_top: bool
    """Whether the first pass's top hit stays in the top three."""

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        exact = _exact_matches(evidence.terms, len(evidence.words))
        # An embedder cannot tell one size or model number from another.
        literal = are_titles(evidence.terms) or not all(word.isalpha() for word in evidence.words)
        return cls(exact & literal, bool(exact[0]))

    def order(self, ranking: Floats) -> Order:
        """The pool's places, best first."""
        order = np.lexsort((-ranking, ~self.first))
        if self.keeps_top and 0 not in order[:3]:
            order = np.insert(order[order != 0], 2, 0)
        return order


def _exact_matches(terms: Terms, words: int) -> NDArray[np.bool_]:
    """Which documents have every word of the query in their heading."""
    starts = np.cumsum(terms.lengths) - terms.lengths
    places, which = terms.query_words
    rows = terms.rows[places]
    heading = places - starts[rows] < _HEADING
    seen = np.zeros((terms.shape[0], len(terms.query_columns)), bool)
    seen[rows[heading], which[heading]] = True
    return np.asarray(seen.sum(axis=1) == words)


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
