"""Clustering hits into senses, and ordering them so that a page covers the senses."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage

Places = NDArray[np.intp]
Vectors = NDArray[np.float32]

_SHARED = 0.8
"""How much of the hits' mean is taken out. The rest keeps a dominant sense in one piece."""
SMALLEST_SENSE = 3
_FARTHEST = (0.8, 0.9, 1.0)
"""The greatest mean distance within a sense. A few short hits need a looser cut to form two."""
_DECAY = 0.2
"""Each hit that a sense already has on the page cuts its claim to the next place to this share."""


def senses_of(vectors: Vectors) -> list[Places]:
    """Average-link clusters, largest first. Each lists its most typical document first."""
    centred = vectors - _SHARED * vectors.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9
    distances = 1 - (centred @ centred.T)[np.triu_indices(len(centred), 1)]
    tree = linkage(np.maximum(distances, 0), "average")
    cuts = [fcluster(tree, farthest, "distance") for farthest in _FARTHEST]
    labels = next((c for c in cuts if (np.bincount(c) >= SMALLEST_SENSE).sum() > 1), cuts[0])
    clusters = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    clusters.sort(key=lambda places: (-len(places), places[0]))
    # Rounding lets the cluster's rank, and not the processor, break a tie.
    return [
        places[
            np.argsort(-(centred[places] @ centred[places].mean(axis=0)).round(5), kind="stable")
        ]
        for places in clusters
    ]


def in_turn(senses: Sequence[Places]) -> Places:
    """The senses' documents in one order, in which a larger sense comes sooner and more often."""
    claims = np.concatenate([np.log(len(s)) + np.arange(len(s)) * np.log(_DECAY) for s in senses])
    return np.concatenate(senses)[np.argsort(-claims, kind="stable")]
