"""What "difficult" means: the definitions of Mothe, Laporte and Chifu (2019), section III."""

import math
from collections.abc import Sequence
from itertools import pairwise

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from qd_middleware.util.errors import QdError

_NAMES = {
    2: ("hard", "easy"),
    3: ("hard", "medium", "easy"),
    4: ("very_hard", "hard", "easy", "very_easy"),
    5: ("very_hard", "hard", "medium", "easy", "very_easy"),
}
_EXAMPLES = "percentile:25,50,75, threshold:0.1, gap:0.1,0.9 or combined:0.2@25"


class Definition(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Cut points that divide queries into classes by effectiveness.

    A score that equals a cut belongs to the harder class. One cut gives the paper's binary case,
    and several its graded one. Percentiles and thresholds together give its combined definition.
    """

    percentiles: tuple[float, ...] = ()
    thresholds: tuple[float, ...] = ()
    gap: bool = False
    """If set, the thresholds come in pairs, and a query strictly between a pair has no class."""

    def __post_init__(self) -> None:
        if not self.percentiles and not self.thresholds:
            raise ValueError("there must be at least one cut")
        for cuts in (self.percentiles, self.thresholds):
            if not all(map(math.isfinite, cuts)) or any(a >= b for a, b in pairwise(cuts)):
                raise ValueError("the cuts must be numbers in rising order")
        if not all(0 < percentile < 100 for percentile in self.percentiles):
            raise ValueError("a percentile must lie between 0 and 100")
        if self.gap and (self.percentiles or len(self.thresholds) % 2):
            raise ValueError("each gap needs two thresholds")
        if self.percentiles and len(self.thresholds) not in (0, len(self.percentiles)):
            raise ValueError("each threshold needs one percentile")

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes, hardest first."""
        cuts = len(self.percentiles or self.thresholds) // (2 if self.gap else 1)
        if self.gap and cuts == 1:
            return ("very_hard", "very_easy")
        return _NAMES.get(cuts + 1) or tuple(f"grade_{n}" for n in range(1, cuts + 2))

    def labels(self, scores: ArrayLike) -> list[str | None]:
        """Each query's class, or None where the definition leaves the query out.

        `scores` holds a number for each query, or a row of them, one a system, to be averaged.
        """
        table = np.asarray(scores, dtype=np.float64)
        if not table.size:
            return []
        # Without rounding, the mean of three 0.1s would lie above a threshold of 0.1.
        means = table.reshape(len(table), -1).mean(axis=1).round(9)
        by_threshold = np.searchsorted(self.thresholds, means)
        by_percentile = np.searchsorted(np.percentile(means, self.percentiles).round(9), means)
        if self.gap:
            reached = np.searchsorted(self.thresholds[1::2], means, side="right")
            passed = np.searchsorted(self.thresholds[::2], means)
            grades = np.where(reached == passed, reached, -1)
        elif len(self.thresholds) > 1 and self.percentiles:
            grades = np.where(by_threshold == by_percentile, by_threshold, -1)
        else:
            grades = np.maximum(by_threshold, by_percentile)
        classes = self.classes
        return [classes[grade] if grade >= 0 else None for grade in grades]

    def __str__(self) -> str:
        """The form that `parse_definition` reads."""
        if self.thresholds and self.percentiles:
            pairs = zip(self.thresholds, self.percentiles, strict=True)
            return "combined:" + ",".join(f"{t:g}@{p:g}" for t, p in pairs)
        kind = "gap" if self.gap else "threshold" if self.thresholds else "percentile"
        return f"{kind}:" + ",".join(f"{cut:g}" for cut in self.thresholds or self.percentiles)


def parse_definition(text: str) -> Definition:
    kind, _, rest = text.strip().lower().partition(":")
    cuts = rest.split(",")
    try:
        match kind.strip().removesuffix("s"):
            case "percentile":
                return Definition(percentiles=_numbers(cuts))
            case "threshold":
                return Definition(thresholds=_numbers(cuts))
            case "gap":
                return Definition(thresholds=_numbers(cuts), gap=True)
            case "combined":
                thresholds, _, percentiles = zip(*(c.partition("@") for c in cuts), strict=True)
                return Definition(_numbers(percentiles), _numbers(thresholds))
            case _:
                raise ValueError("no such kind")
    except ValueError as error:
        raise QdError(f'Definition "{text}": {error}. Write it like {_EXAMPLES}.') from error


def _numbers(cuts: Sequence[str]) -> tuple[float, ...]:
    try:
        return tuple(map(float, cuts))
    except ValueError:
        raise ValueError("a cut is missing or is not a number") from None
