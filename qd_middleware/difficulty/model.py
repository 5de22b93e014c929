"""The model file: plain, versioned data."""

import math
import statistics
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, Literal, Self

import msgspec
import numpy as np

from qd_middleware.difficulty.forest import Forest
from qd_middleware.rerank.gain import PROSPECTS

Values = Mapping[str, float]
Head = Literal["screen", "difficulty", "gain"]
HEADS: tuple[Head, ...] = ("screen", "difficulty", "gain")
# In format 1, each signal was multiplied by one of these before its weight.
_FORMAT_1_FACTORS = {
    "score": 4,
    "key_words": 4,
    "feedback": 2,
    "like_words": 20,
    "example": 10,
    "cosine": 10,
    "like_meaning": 8,
}
QUARTILES = ("very_hard", "hard", "easy", "very_easy")


class Scale(msgspec.Struct, frozen=True, array_like=True):
    """Turns a value into its percentile among other queries' values."""

    values: list[float]
    percentiles: list[float]

    def __post_init__(self) -> None:
        if not 0 < len(self.values) == len(self.percentiles) or self.values != sorted(self.values):
            raise ValueError("a scale needs rising values, and a percentile for each")

    @classmethod
    def of(cls, sample: Iterable[float]) -> Self | None:
        known = np.sort([value for value in sample if math.isfinite(value)])
        if len(known) < 5:
            return None
        knots = np.unique(np.quantile(known, np.linspace(0, 1, 21), method="nearest"))
        middles = (known.searchsorted(knots) + known.searchsorted(knots, "right")) / 2
        return cls(knots.tolist(), (middles / len(known)).round(5).tolist())

    def percentile(self, value: float) -> float:
        above = bisect_right(self.values, value)
        if above == 0:
            return 0.0
        if above == len(self.values):
            return self.percentiles[-1] if value == self.values[-1] else 1.0
        low, high = self.values[above - 1 : above + 1]
        start, end = self.percentiles[above - 1 : above + 1]
        return start + (end - start) * (value - low) / (high - low)


class Classifier(msgspec.Struct, frozen=True):
    """A forest learned from the user's judgments, on raw predictor values."""

    predictors: tuple[str, ...]
    forest: Forest


class Model(msgspec.Struct, frozen=True, omit_defaults=True):
    format: Literal[1, 2]
    """Format 1 is turned into format 2 when it is read: see `upgraded`."""
    about: str
    """What it was trained on."""
    heads: dict[Head, dict[str, float]]
    """Three weighted sums of percentiles. `screen` and `difficulty` rise with difficulty; the first
    reads only the top ten scores. `gain` rises with what a reordering is expected to win."""
    scales: dict[str, Scale]
    """For each input, and for each head's sum."""
    ranking: dict[str, dict[str, float]]
    """The weight of each signal, by strategy."""
    drawn: dict[str, float] = {}
    """Predictors' medians over queries drawn from the documents that it was trained on."""
    classifier: Classifier | None = None
    """When there is one, it gives the difficulty and the class in place of the second head."""
    snapshot: "SnapshotModel | None" = None
    """It stands in for this one on a search whose top hits the index's snapshot holds."""

    weighted: ClassVar[frozenset[str]] = frozenset({"reformulation", "expansion", "semantic"})
    """The strategies that it must have weights for."""
    early_exit_share: ClassVar[float] = 0.27
    """The share of queries that take the early exit, unless `effort` is very high or low."""
    usual_effort: ClassVar[float] = 0.55

    def __post_init__(self) -> None:
        if set(self.heads) != set(HEADS) or not set(self.ranking) >= self.weighted:
            raise ValueError("a head or a strategy's weights are missing")
        if unknown := self.heads["gain"].keys() - PROSPECTS:
            raise ValueError(f"unknown inputs: {', '.join(sorted(unknown))}")

    def upgraded(self) -> "Model":
        """This model in the current format. It ranks and classifies as it did before."""
        if self.format != 1:
            return self
        ranking = {
            strategy: {name: w * _FORMAT_1_FACTORS.get(name, 1) for name, w in weights.items()}
            for strategy, weights in self.ranking.items()
        }
        return msgspec.structs.replace(self, format=2, ranking=ranking)

    @property
    def predictors(self) -> list[str]:
        """Those that the full prediction needs."""
        return list(self.classifier.predictors if self.classifier else self.heads["difficulty"])

    @property
    def named_predictors(self) -> set[str]:
        named = {*self.heads["screen"], *self.heads["difficulty"], *self.predictors}
        return named | (self.snapshot.named_predictors if self.snapshot else set())

    def centred(self, name: str, values: Values) -> float:
        """An input's percentile less a half, so that a missing one counts for nothing."""
        value, scale = values.get(name, math.nan), self.scales.get(name)
        return 0.0 if scale is None or math.isnan(value) else scale.percentile(value) - 0.5

    def total(self, head: Head, values: Values) -> float:
        return sum(weight * self.centred(name, values) for name, weight in self.heads[head].items())

    def score(self, head: Head, values: Values) -> float:
        """From 0 to 1: the share of queries that this head puts lower."""
        return 0.5 + self.centred(head, {head: self.total(head, values)})

    def assess(self, values: Values) -> tuple[float, str]:
        """The difficulty and the class."""
        if self.classifier is None:
            difficulty = self.score("difficulty", values)
            return difficulty, self.label(difficulty)
        forest = self.classifier.forest
        chances = forest.probabilities([values[name] for name in self.classifier.predictors])
        hardness = np.arange(len(chances))[::-1] / (len(chances) - 1)
        return float(chances @ hardness), forest.classes[int(chances.argmax())]

    @property
    def classes(self) -> Sequence[str]:
        """Hardest first."""
        return self.classifier.forest.classes if self.classifier else QUARTILES

    def label(self, difficulty: float) -> str:
        """The class of a percentile, when classes are equal shares."""
        return self.classes[min(int((1 - difficulty) * len(self.classes)), len(self.classes) - 1)]

    def scaled_to(self, rows: Sequence[Values]) -> Self:
        """This model with its percentiles taken among other queries. No judgment is needed."""
        names = dict.fromkeys(name for weights in self.heads.values() for name in weights)
        inputs = {name: Scale.of(row.get(name, math.nan) for row in rows) for name in names}
        model = self._with(inputs)
        for head in HEADS:
            if head == "gain":  # The router only sees searches that did not exit early.
                rows = [row for row in rows if model.score("screen", row) >= self.early_exit_share]
            model = model._with({head: Scale.of(model.total(head, row) for row in rows)})
        return model

    def shifted_by(self, rows: Sequence[Values]) -> Self:
        """This model moved to an index, given queries drawn from its documents.

        Drawn queries are easier than people's, so their percentiles would mislead. What carries
        over is how far they lie from those drawn from the training collections.
        """
        moved = {}
        for name, here in medians(rows).items():
            if (there := self.drawn.get(name, 0)) > 0 and here > 0 and name in self.scales:
                scale = self.scales[name]
                moved[name] = Scale([v * here / there for v in scale.values], scale.percentiles)
        return self._with(moved)

    def _with(self, scales: Mapping[str, Scale | None]) -> Self:
        known = {name: scale for name, scale in scales.items() if scale}
        return msgspec.structs.replace(self, scales=self.scales | known)


class SnapshotModel(Model, frozen=True, omit_defaults=True):
    weighted: ClassVar[frozenset[str]] = frozenset({"semantic"})
    early_exit_share: ClassVar[float] = 0.1
    usual_effort: ClassVar[float] = 0.78


def medians(rows: Sequence[Values]) -> dict[str, float]:
    known: defaultdict[str, list[float]] = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            if math.isfinite(value):
                known[name].append(value)
    return {name: statistics.median(values) for name, values in known.items()}
