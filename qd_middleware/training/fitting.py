"""Learning the model's weights from judged queries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from scipy.stats import rankdata

from qd_middleware.difficulty.model import Head, Model, Values
from qd_middleware.predictors.evidence import Floats
from qd_middleware.rerank.gain import DISCOUNTS, dcg
from qd_middleware.rerank.ordering import Order
from qd_middleware.training.observation import Observation

M = TypeVar("M", bound=Model)

# The pull toward the starting weights. A small set of queries gets more, as if so many queries
# had agreed with those weights.
_RANKING_PULL = 0.3
_HEAD_PULL: dict[Head, float] = {"screen": 0.5, "difficulty": 0.5, "gain": 0.03}
_PRIOR_QUERIES = 100
_LOSS_AVERSION = 0.5
"""How much more it counts to lose a relevant first hit than to find one. It falls with the rank."""
_LEAST_WEIGHTS = {"asked_for": 0.7}
"""Judges give an accessory nearly the product's grade, but shoppers want the product first. This
outweighs what an accessory's short title gains in score and rank."""


@dataclass(frozen=True)
class Judged:
    observation: Observation
    grades: Floats
    """Of the first pass."""
    ideal: float
    """DCG@10 of the best possible ranking."""
    snapshot: "Judged | None" = None

    @classmethod
    def of(cls, observation: Observation, qrels: Mapping[str, int]) -> "Judged":
        grades = np.array([max(qrels.get(id, 0), 0) for id in observation.ids], float)
        ideal = dcg(np.sort(np.maximum([*qrels.values()], 0))[::-1])
        inner = cls.of(observation.snapshot, qrels) if observation.snapshot else None
        return cls(observation, grades, ideal, inner)

    def ndcg(self, order: Order | None = None) -> float:
        return dcg(self.grades if order is None else self.grades[order]) / (self.ideal or 1)


def fit(start: Model, collections: Sequence[Sequence[Judged]]) -> Model:
    """The model's snapshot part is fitted too, if the queries were observed with a snapshot."""
    inner = [[query.snapshot for query in queries if query.snapshot] for queries in collections]
    snapshot = start.snapshot
    if snapshot and all(inner):
        snapshot = fit_part(snapshot, inner)
    return replace(fit_part(start, collections), snapshot=snapshot)


def fit_part(start: M, collections: Sequence[Sequence[Judged]]) -> M:
    """New weights for all that `start` weighs, and scales for them.

    Each collection counts alike, and its percentiles are its own, as after calibration.
    """
    ranking = {name: _fit_ranking(name, old, collections) for name, old in start.ranking.items()}
    rows: list[list[Values]] = []
    difficulty, gain = [], []
    for queries in collections:
        rescues = [query.observation.rescued(ranking) for query in queries]
        before = np.array([query.ndcg() for query in queries])
        after = np.array([q.ndcg(order) for q, (order, _) in zip(queries, rescues, strict=True)])
        rows.append([values for _, values in rescues])
        difficulty.append(0.5 - (rankdata(before) - 0.5) / len(before))
        gain.append((after - before - (after - before).mean()) / 0.5)
    targets: dict[Head, list[Floats]] = {
        "screen": difficulty,
        "difficulty": difficulty,
        "gain": gain,
    }
    heads = {head: _fit_head(start, head, rows, target) for head, target in targets.items()}
    fewest = min(100, *map(len, rows))
    even = [each[n] for each in rows for n in np.linspace(0, len(each) - 1, 3 * fewest, dtype=int)]
    return replace(start, ranking=ranking, heads=heads).scaled_to(
        rows[0] if len(rows) == 1 else even
    )


def _share(size: int) -> float:
    """A query's weight. A collection of fewer than a hundred counts for less than the others."""
    return 1 / max(size, 100)


def _pull(base: float, collections: Sequence[Sequence[object]]) -> float:
    return base * (1 + _PRIOR_QUERIES / sum(map(len, collections)))


def _fit_ranking(
    strategy: str, start: Mapping[str, float], collections: Sequence[Sequence[Judged]]
) -> dict[str, float]:
    """ListNet (Cao et al. 2007): the softmax of the scores should match the grades' shares."""
    usable = [
        # What a perfect order of the pool would score, relative to the collection's baseline.
        (q, q.ndcg(np.argsort(-q.grades)) * _share(len(queries)) / (baseline or 1))
        for queries in collections
        for baseline in [float(np.mean([q.ndcg() for q in queries]))]
        for q in queries
        if strategy in q.observation.signals and q.grades.any()
    ]
    if not usable:
        return dict(start)
    depth = max(len(query.grades) for query, _ in usable)
    signals = np.zeros((len(usable), depth, len(start)))
    wanted, padding = np.zeros((len(usable), depth)), np.full((len(usable), depth), -np.inf)
    for row, (query, _) in enumerate(usable):
        size = len(query.grades)
        worth = query.grades.copy()
        worth[: len(DISCOUNTS)] *= 1 + _LOSS_AVERSION * DISCOUNTS[:size]
        wanted[row, :size], padding[row, :size] = worth / worth.sum(), 0
        for column, name in enumerate(start):
            signals[row, :size, column] = query.observation.signals[strategy].get(name, 0)
    shares = np.array([share for _, share in usable])
    shares /= shares.sum()
    # The pull on a weight grows with its signal's variance, so that no signal's unit matters.
    variances = [signals[row, : len(q.grades)].var(axis=0) for row, (q, _) in enumerate(usable)]
    prior = np.array([*start.values()])
    pull = _pull(_RANKING_PULL, collections) * (shares @ np.array(variances) + 1e-9)

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores, away = signals @ weights, weights - prior
        losses = logsumexp(scores + padding, axis=1) - (wanted * scores).sum(axis=1)
        errors = (softmax(scores + padding, axis=1) - wanted) * shares[:, None]
        return shares @ losses + pull * away @ away / 2, np.tensordot(errors, signals) + pull * away

    bounds = [(_LEAST_WEIGHTS.get(name), None) for name in start]
    fitted = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
    return dict(zip(start, fitted.round(4).tolist(), strict=True))


def _fit_head(
    start: Model, head: Head, rows: Sequence[Sequence[Values]], targets: Sequence[Floats]
) -> dict[str, float]:
    """Ridge regression on percentiles."""
    names = list(start.heads[head])
    inputs, shares = [], []
    for each in rows:
        scaled = start.scaled_to(each)
        inputs += [[scaled.centred(name, row) for name in names] for row in each]
        shares += [_share(len(each))] * len(each)
    weighted = np.array(inputs).T * (np.array(shares) / sum(shares))
    prior, pull = np.array([*start.heads[head].values()]), _pull(_HEAD_PULL[head], rows)
    fitted = np.linalg.solve(
        weighted @ np.array(inputs) + pull * np.eye(len(names)),
        weighted @ np.concatenate(targets) + pull * prior,
    )
    return dict(zip(names, fitted.round(4).tolist(), strict=True))
