"""Computing a report's figures from the outcomes of its queries."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from statistics import fmean

import numpy as np

from qd_middleware.datasets.qrels import Qrels
from qd_middleware.evaluation.report import (
    EPSILON,
    Behaviour,
    Comparison,
    Group,
    Outcome,
    QueryResult,
    Routing,
)
from qd_middleware.evaluation.significance import ALPHA, confidence_interval, holm, paired_t_test

TOP = 10
"""How many results count as the first page."""

_HARM = 0.1  # A query that loses more than this counts as harmed.

Queries = Sequence[QueryResult]


def scores(queries: Queries, system: str, measure: str) -> list[float]:
    return [query.systems[system].scores[measure] for query in queries]


def gains(queries: Queries, system: str, measure: str) -> list[float]:
    pairs = zip(scores(queries, system, measure), scores(queries, "baseline", measure), strict=True)
    return [after - before if abs(after - before) > EPSILON else 0.0 for after, before in pairs]


def compare(queries: Queries, systems: Sequence[str], measures: Sequence[str]) -> list[Comparison]:
    changes = {(s, m): gains(queries, s, m) for s in systems for m in measures}
    p_values = [paired_t_test(each) for each in changes.values()]
    comparisons = []
    for (system, measure), p, corrected in zip(changes, p_values, holm(p_values), strict=True):
        change, before = changes[system, measure], fmean(scores(queries, "baseline", measure))
        comparisons.append(
            Comparison(
                system=system,
                measure=measure,
                difference=fmean(change),
                relative=fmean(change) / before if before else None,
                interval=confidence_interval(change),
                interval_corrected=confidence_interval(change, ALPHA / len(changes)),
                p_value=p,
                p_corrected=corrected,
                improved=sum(each > 0 for each in change),
                degraded=sum(each < 0 for each in change),
                harmed=sum(each < -_HARM - EPSILON for each in change),
            )
        )
    return comparisons


def behaviour(outcomes: Sequence[Outcome], run: Mapping[str, list[str]], qrels: Qrels) -> Behaviour:
    unjudged = [id not in qrels[topic] for topic, ids in run.items() for id in ids[:TOP]]
    latencies = [each.latency_ms for each in outcomes if each.latency_ms is not None]
    searches = [each.searches for each in outcomes if each.searches is not None]
    return Behaviour(
        rescued=fmean(bool(each.route) for each in outcomes),
        zero_hits=sum(not each.hits for each in outcomes),
        unjudged=fmean(unjudged) if unjudged else None,
        latency_median_ms=float(np.median(latencies)) if latencies else None,
        latency_p95_ms=float(np.percentile(latencies, 95)) if latencies else None,
        searches=fmean(searches) if searches else None,
        reasons=dict(Counter(each.reason for each in outcomes if each.reason).most_common()),
    )


def by_class(queries: Queries, system: str, measure: str) -> list[Group]:
    """Group the queries by predicted class, hardest first."""
    hardest = _hardest_first(queries, system)
    return _groups(hardest, system, measure, lambda outcome: [outcome.label or "not predicted"])


def by_strategy(queries: Queries, system: str, measure: str) -> list[Group]:
    """Group the queries by strategy. A query counts under each strategy of its route."""
    groups = _groups(queries, system, measure, lambda outcome: outcome.route or ["pass"])
    return sorted(groups, key=lambda group: (group.name == "pass", -group.queries))


def reference_routing(queries: Queries, measure: str) -> dict[str, Routing]:
    """Score the router beside four reference rules: never, random, always and an oracle."""
    never = fmean(scores(queries, "baseline", measure))
    always, routed = (gains(queries, system, measure) for system in ("always", "routed"))
    best = [max(0.0, *pair) for pair in zip(always, routed, strict=True)]
    share, always_share = (_share_rescued(queries, system) for system in ("routed", "always"))
    chance = min(1.0, share / always_share) if always_share else 0.0
    return {
        "never": Routing(0.0, never),
        # This is the expected score of a random choice of queries, so it needs no seed.
        "random": Routing(chance * always_share, never + chance * fmean(always)),
        "routed": Routing(share, never + fmean(routed)),
        "always": Routing(always_share, never + fmean(always)),
        "oracle": Routing(fmean(each > 0 for each in best), never + fmean(best)),
    }


def quality_by_share(queries: Queries, measure: str) -> dict[str, list[tuple[float, float]]]:
    """Trace the mean score against the share rescued, in oracle, predicted and random order."""
    never = fmean(scores(queries, "baseline", measure))
    by_difficulty = gains(_hardest_first(queries, "always"), "always", measure)

    def curve(ordered: Iterable[float]) -> list[tuple[float, float]]:
        totals = enumerate(accumulate(ordered, initial=0.0))
        return [(count / len(queries), never + total / len(queries)) for count, total in totals]

    return {
        "oracle": curve(sorted(by_difficulty, reverse=True)),
        "predicted": curve(by_difficulty),
        "random": [(0.0, never), (1.0, never + fmean(by_difficulty))],
    }


def predicted(query: QueryResult) -> float | None:
    """Return the predicted difficulty. `always` is preferred, since `routed` may exit early."""
    outcomes = (query.systems.get(system) for system in ("always", "routed"))
    return next((o.difficulty for o in outcomes if o and o.difficulty is not None), None)


def prediction_tau(queries: Queries, measure: str) -> float | None:
    known = [query for query in queries if predicted(query) is not None]
    predictions, actual = [predicted(query) for query in known], scores(known, "baseline", measure)
    if len(set(predictions)) < 2 or len(set(actual)) < 2:
        return None
    from scipy.stats import kendalltau  # Imported late, because it takes a second.

    return -float(kendalltau(predictions, actual).statistic)


def _hardest_first(queries: Queries, system: str) -> list[QueryResult]:
    return sorted(queries, key=lambda query: -(query.systems[system].difficulty or 0))


def _share_rescued(queries: Queries, system: str) -> float:
    return fmean(bool(query.systems[system].route) for query in queries)


def _groups(
    queries: Queries, system: str, measure: str, names: Callable[[Outcome], Iterable[str]]
) -> list[Group]:
    members = defaultdict(list)
    for query in queries:
        for name in names(query.systems[system]):
            members[name].append(query)
    return [
        Group(
            system=system,
            name=name,
            queries=len(group),
            rescued=sum(bool(query.systems[system].route) for query in group),
            baseline=fmean(scores(group, "baseline", measure)),
            score=fmean(scores(group, system, measure)),
            improved=sum(each > 0 for each in gains(group, system, measure)),
            degraded=sum(each < 0 for each in gains(group, system, measure)),
        )
        for name, group in members.items()
    ]
