"""What is recorded about a query in order to train or calibrate on it."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from qd_middleware.predictors.evidence import Floats, Need
from qd_middleware.rerank.gain import PROSPECTS, prospects
from qd_middleware.rerank.guard import Guard
from qd_middleware.rerank.ordering import Order
from qd_middleware.rerank.signals import Signals, combine
from qd_middleware.routing.case import Case
from qd_middleware.routing.router import Router, cosines_of, guard_of

Weights = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Observation:
    values: dict[str, float]
    """The predictors, by name."""
    ids: list[str]
    """The ids of the pool."""
    signals: Mapping[str, Signals] = field(default_factory=dict)
    """By strategy. It is empty where the pool cannot be reordered."""
    served: str | None = None
    """The strategy whose score `auto` serves."""
    adjustment: Floats | float = 0.0
    guard: Guard | None = None
    cosines: Floats | None = None
    snapshot: "Observation | None" = None
    """The same query as it is ranked with the index's snapshot, if there is one."""

    def rescued(self, weights: Weights) -> tuple[Order | None, dict[str, float]]:
        """The rescue's order under these weights, and all that the router would know of it."""
        if self.guard is None or self.served is None:
            return None, self.values | dict.fromkeys(PROSPECTS, 0.0)
        ranking = combine(self.signals[self.served], weights[self.served]) + self.adjustment
        order = self.guard.order(ranking)
        return order, self.values | prospects(ranking, order, self.cosines)


async def observe(case: Case, router: Router, predictors: Collection[str]) -> Observation:
    """Rank the candidates with the router that serves, and keep the signals that it scored."""
    values = await case.loader.predict(predictors)
    case = replace(case, strategies=case.settings.strategies)
    await case.evidence(Need.POOL | Need.EMBEDDINGS)
    plain = await _observe_ranking(case, router, values)
    if not case.loader.sources.snapshot:
        return plain
    listed = await router.choose_candidates(case)
    unranked = Observation(values, plain.ids)
    inner = await _observe_ranking(listed, router, values) if listed.shortlist else unranked
    return dataclasses.replace(plain, snapshot=inner)


async def _observe_ranking(case: Case, router: Router, values: dict[str, float]) -> Observation:
    ids = [document.id for document in (await case.pool()).documents]
    if await router.obstacle(case):
        return Observation(values, ids)
    ranked = await router.rank(case)
    signals = dict(ranked.signals)
    # A strategy that stood aside here is served when the vectors are cold, or when it is forced.
    for name in case.ranking_model.ranking.keys() - signals.keys():
        signals |= (await router.rank(replace(case, strategies=(name,), forced=True))).signals
    served = next(reversed(list(ranked.signals)), None)
    guard = await guard_of(case)
    return Observation(values, ids, signals, served, ranked.adjustment, guard, cosines_of(case))
