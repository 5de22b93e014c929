"""What is recorded about a query in order to train or calibrate on it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from qd_middleware.predictors.evidence import Floats, Need
from qd_middleware.rerank.gain import PROSPECTS, prospects
from qd_middleware.rerank.ordering import Guard, Order
from qd_middleware.rerank.signals import Signals, combine, cosines
from qd_middleware.routing.case import Case
from qd_middleware.strategies import expansion, reformulation, semantic

Weights = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Observation:
    values: dict[str, float]
    """Predictors, by name."""
    ids: list[str]
    """The first pass."""
    signals: dict[str, Signals] = field(default_factory=dict)
    """By strategy. Empty where the pool cannot be reordered."""
    guard: Guard | None = None
    cosines: Floats | None = None

    def rescued(self, weights: Weights) -> tuple[Order | None, dict[str, float]]:
        """The order that the default rescue would give, and all that the router would know."""
        if self.guard is None:
            return None, self.values | dict.fromkeys(PROSPECTS, 0.0)
        last = "semantic" if "semantic" in self.signals else "expansion"
        ranking = combine(self.signals[last], weights[last])
        order = self.guard.order(ranking)
        return order, self.values | prospects(ranking, order, self.cosines)


async def observe(case: Case, predictors: Collection[str]) -> Observation:
    values = await case.predict(predictors)
    evidence = await case.evidence(Need.POOL | Need.MEANING)
    ids = [document.id for document in (await case.pool()).documents]
    if len(ids) < 2:
        return Observation(values, ids)
    signals = {"expansion": expansion.signals(evidence, evidence.scores)[0]}
    if meaning := evidence.meaning:
        expanded = combine(signals["expansion"], case.profile.model.ranking["expansion"])
        signals["semantic"] = semantic.signals(evidence, meaning, expanded)
        signals["reformulation"] = reformulation.signals(evidence)
    return Observation(
        values, ids, signals, Guard.of(evidence), cosines(meaning) if meaning else None
    )
