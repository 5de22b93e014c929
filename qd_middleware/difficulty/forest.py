"""A trained random forest as plain data, and its predictions without scikit-learn."""

import math
from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray


class Split(msgspec.Struct, frozen=True, array_like=True, tag="split"):
    feature: int
    threshold: float
    left: int
    """The node to go to when the feature is at most the threshold."""
    right: int


class Leaf(msgspec.Struct, frozen=True, array_like=True, tag="leaf"):
    shares: tuple[float, ...]
    """One for each class."""


Tree = tuple[Split | Leaf, ...]


class Forest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    classes: tuple[str, ...]
    """Hardest first."""
    medians: tuple[float, ...]
    """One for each feature: what stands in for a value that is missing."""
    trees: tuple[Tree, ...]
    """Each has its root first, and every node before its children."""

    def __post_init__(self) -> None:
        if len(set(self.classes)) != len(self.classes) or len(self.classes) < 2:
            raise ValueError("a forest needs two or more distinct classes")
        if not self.medians or not all(map(math.isfinite, self.medians)):
            raise ValueError("a forest needs a finite median for each feature")
        if not self.trees or not all(self.trees):
            raise ValueError("a forest needs trees, and a tree needs nodes")
        for number, tree in enumerate(self.trees):
            for place, node in enumerate(tree):
                if not self._is_sound(node, place, len(tree)):
                    raise ValueError(f"node {place} of tree {number} is damaged")

    def _is_sound(self, node: Split | Leaf, place: int, size: int) -> bool:
        if isinstance(node, Leaf):
            whole = math.isclose(sum(node.shares), 1, abs_tol=1e-6)
            return whole and len(node.shares) == len(self.classes) and min(node.shares) >= 0
        # Children that come after their parent rule out cycles.
        below = place < node.left < size and place < node.right < size
        return below and 0 <= node.feature < len(self.medians) and math.isfinite(node.threshold)

    def probabilities(self, row: ArrayLike) -> NDArray[np.float64]:
        """The probability of each class, for one query's features. NaN means missing."""
        # scikit-learn rounds features to single precision before it compares them.
        values = filled(row, self.medians).astype(np.float32).astype(np.float64)
        return self._walker.walk(values)

    @cached_property
    def _walker(self) -> "_Walker":
        return _Walker(self.trees)


def filled(features: ArrayLike, medians: Sequence[float]) -> NDArray[np.float64]:
    values = np.asarray(features, dtype=np.float64)
    return np.where(np.isfinite(values), values, medians)


class _Walker:
    """All the trees in flat arrays: the splits first, then the leaves."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        nodes = [(t, n, node) for t, tree in enumerate(trees) for n, node in enumerate(tree)]
        nodes.sort(key=lambda each: isinstance(each[2], Leaf))
        at = {(t, n): place for place, (t, n, _) in enumerate(nodes)}
        splits = [(t, n, node) for t, n, node in nodes if isinstance(node, Split)]
        self.roots = np.array([at[t, 0] for t in range(len(trees))])
        self.features = np.array([split.feature for *_, split in splits], dtype=np.intp)
        self.thresholds = np.array([split.threshold for *_, split in splits])
        self.lefts = np.array([at[t, split.left] for t, _, split in splits], dtype=np.intp)
        self.strides = np.array([at[t, s.right] for t, _, s in splits], dtype=np.intp) - self.lefts
        self.leaves = np.arange(len(splits), len(nodes))
        self.shares = np.array([node.shares for *_, node in nodes if isinstance(node, Leaf)])
        self.weights = np.full(len(trees), 1 / len(trees))
        depths = dict.fromkeys(at, 0)
        for t, n, split in splits:
            for child in (split.left, split.right):
                depths[t, child] = max(depths[t, child], depths[t, n] + 1)
        self.depth = max(depths.values())

    def walk(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        # Deciding every split at once costs less than five numpy calls for each level would.
        turns = self.lefts + self.strides * (values.take(self.features) > self.thresholds)
        following = np.concatenate((turns, self.leaves))
        nodes = self.roots
        for _ in range(self.depth):
            nodes = following.take(nodes)
        return np.asarray(self.weights @ self.shares.take(nodes - len(turns), axis=0))
