"""Spectral clustering of a few documents, by recursive normalised cuts (Shi and Malik 2000)."""

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.intp]
Matrix = NDArray[np.float64]

_NEIGHBOURS = 8
_SMALLEST = 3
_SMALLEST_SHARE = 0.05
_LOOSEST_CUT = 0.15
"""The greatest share of a cluster's links that may leave it."""
_CLOSEST = 0.6
"""The greatest likeness between two clusters, as a share of the likeness within them."""


def clusters(similarities: Matrix, most: int) -> list[Places]:
    """Up to `most` clusters; just one if no cut is clean. Each lists its places in rising order."""
    smallest = max(_SMALLEST, round(_SMALLEST_SHARE * len(similarities)))
    waiting = [np.arange(len(similarities))]
    done: list[Places] = []
    while waiting and len(waiting) + len(done) < most:
        places = waiting.pop(0)
        side = _cut(similarities[np.ix_(places, places)], smallest)
        if side is None:
            done.append(places)
        else:
            waiting += [places[side], places[~side]]
    return done + waiting


def _cut(similarities: Matrix, smallest: int) -> NDArray[np.bool_] | None:
    size = len(similarities)
    if size < 2 * smallest:
        return None
    links = _graph(similarities)
    degrees = links.sum(axis=1)
    scale = degrees**-0.5
    _, vectors = np.linalg.eigh(links * np.outer(scale, scale))
    order = np.argsort(vectors[:, -2] * scale)
    # The conductance of every cut along the second eigenvector, all at once.
    volumes = degrees[order].cumsum()
    inside = 2 * np.tril(links[np.ix_(order, order)]).sum(axis=1).cumsum()
    allowed = slice(smallest - 1, size - smallest)
    leaving = (volumes - inside)[allowed] / np.minimum(volumes, volumes[-1] - volumes)[allowed]
    side = np.zeros(size, bool)
    side[order[: smallest + int(leaving.argmin())]] = True
    return side if leaving.min() <= _LOOSEST_CUT and _are_apart(similarities, side) else None


def _graph(similarities: Matrix) -> Matrix:
    """Each document linked to its nearest, and faintly to all, so that the graph is connected."""
    size = len(similarities)
    count = min(_NEIGHBOURS, max(2, size // 4))
    weights = np.maximum(similarities, 0) * (1 - np.eye(size))
    nearest = weights >= np.partition(weights, -count, axis=1)[:, [-count]]
    links = (weights * nearest + (weights * nearest).T) / 2
    return np.asarray(links + (links.mean() * 0.01 + 1e-9) * (1 - np.eye(size)))


def _are_apart(similarities: Matrix, side: NDArray[np.bool_]) -> bool:
    """Two aspects of one subject can be cut apart cleanly too, but they stay alike."""
    within = [
        (block.sum() - block.trace()) / (len(block) * (len(block) - 1))
        for block in (similarities[np.ix_(each, each)] for each in (side, ~side))
    ]
    return bool(similarities[np.ix_(side, ~side)].mean() < _CLOSEST * np.mean(within))
