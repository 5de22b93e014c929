"""The 2019 paper's experiments: how well a forest finds hard queries under each definition."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
from joblib import Parallel, cpu_count, delayed

from qd_middleware.studies.observations import Observations
from qd_middleware.training.definitions import Definition
from qd_middleware.training.random_forest import TooFewQueries, cross_validate
from qd_middleware.training.scorecard import Scorecard

MEASURE = "P@10"
TREES = 50


class Experiment(NamedTuple):
    number: int | None
    """In section IV.F of the paper. None for a definition of the user's own."""
    definition: Definition


EXPERIMENTS = (
    Experiment(1, Definition(percentiles=(25, 50, 75))),
    *(Experiment(2, Definition(thresholds=(cut,))) for cut in (0, 0.1, 0.2)),
    *(
        Experiment(3, Definition(thresholds=cuts, gap=True))
        for cuts in ((0.1, 0.9), (0.2, 0.8), (0.3, 0.7))
    ),
    *(Experiment(4, Definition(percentiles=(25,), thresholds=(cut,))) for cut in (0, 0.1, 0.2)),
)


class Classification(msgspec.Struct, frozen=True):
    measure: str
    system: str
    experiment: int | None
    definition: str
    scorecard: Scorecard | None
    skipped: str | None
    """Why there is no scorecard."""


def classify(
    observations: Observations,
    features: Sequence[str],
    measures: Sequence[str],
    experiments: Sequence[Experiment] = EXPERIMENTS,
    *,
    each_system: bool = False,
    leave_one_out: bool = True,
    trees: int = TREES,
    seed: int = 0,
    advance: Callable[[int], object] = lambda count: None,
) -> list[Classification]:
    """Experiments run on all cores. `advance` is called for each, on each system and measure."""
    columns = list(observations.features(features).values())
    assess = delayed(partial(_assess, leave_one_out=leave_one_out, trees=trees, seed=seed))
    planned, jobs = [], {}
    for measure in measures:
        for system, scores in observations.effectiveness(measure, each_system).items():
            topics = [topic for topic in scores if any(topic in column for column in columns)]
            table = [[column.get(topic, math.nan) for column in columns] for topic in topics]
            groups = [observations.groups.get(topic, topic) for topic in topics]
            for number, definition in experiments:
                labels = definition.labels([scores[topic] for topic in topics])
                # The paper resamples in experiments 2 to 4 only.
                balance = number != 1
                # Experiment 4 often labels the queries exactly as experiment 2 did.
                key = (measure, system, balance, tuple(definition.classes), *labels)
                jobs[key] = assess(table, labels, definition.classes, groups, balance)
                planned.append((key, (measure, system, number, str(definition))))

    uses, outcomes = Counter(key for key, _ in planned), {}
    cores = Parallel(max(1, min(len(jobs), cpu_count())), return_as="generator")
    for outcome, key in zip(cores(jobs.values()), jobs, strict=True):
        outcomes[key] = outcome
        advance(uses[key])
    return [Classification(*names, *outcomes[key]) for key, names in planned]


def _assess(
    table: Sequence[Sequence[float]],
    labels: Sequence[str | None],
    classes: Sequence[str],
    groups: Sequence[str],
    balance: bool,
    **options: Any,
) -> tuple[Scorecard | None, str | None]:
    """A scorecard, or why there is none."""
    try:
        return cross_validate(
            table, labels, classes, groups=groups, balance=balance, **options
        ), None
    except TooFewQueries as error:
        return None, str(error)
