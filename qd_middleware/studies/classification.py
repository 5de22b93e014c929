"""The 2019 paper's experiments: how well a forest finds hard queries under each definition."""

import math
from collections import Counter
from collections.abc import Sequence

import msgspec
from joblib import Parallel, cpu_count, delayed

from qd_middleware.studies.design import Design
from qd_middleware.studies.observations import Observations
from qd_middleware.training.random_forest import TooFewQueries, cross_validate
from qd_middleware.training.scorecard import Scorecard
from qd_middleware.util.progress import counting


class Classification(msgspec.Struct, frozen=True):
    measure: str
    system: str
    experiment: int | None
    definition: str
    scorecard: Scorecard | None
    skipped: str | None
    """Why the experiment was skipped, if it has no scorecard."""


def classify(
    observations: Observations, features: Sequence[str], measures: Sequence[str], design: Design
) -> list[Classification]:
    """Run each of the design's experiments on each measure and system, using all cores."""
    columns = list(observations.features(features).values())
    planned, jobs = [], {}
    for measure in measures:
        for system, scores in observations.effectiveness(measure, design.each_system).items():
            topics = [topic for topic in scores if any(topic in column for column in columns)]
            table = [[column.get(topic, math.nan) for column in columns] for topic in topics]
            groups = [observations.groups.get(topic, topic) for topic in topics]
            for number, definition in design.experiments_to_run():
                labels = definition.labels([scores[topic] for topic in topics])
                # The paper resamples in experiments 2 to 4 only.
                balance = number != 1
                # Experiment 4 often gives the same labels as experiment 2, so equal jobs run once.
                key = (measure, system, balance, tuple(definition.classes), *labels)
                jobs[key] = (table, labels, definition.classes, groups, balance, design)
                planned.append((key, (measure, system, number, str(definition))))

    uses, outcomes = Counter(key for key, _ in planned), {}
    cores = Parallel(max(1, min(len(jobs), cpu_count())), return_as="generator")
    with counting("Experiments", len(planned)) as advance:
        results = cores(delayed(_assess)(*job) for job in jobs.values())
        for outcome, key in zip(results, jobs, strict=True):
            outcomes[key] = outcome
            advance(uses[key])
    return [Classification(*names, *outcomes[key]) for key, names in planned]


def _assess(
    table: Sequence[Sequence[float]],
    labels: Sequence[str | None],
    classes: Sequence[str],
    groups: Sequence[str],
    balance: bool,
    design: Design,
) -> tuple[Scorecard | None, str | None]:
    """Cross-validate one forest. Return its scorecard, or the reason that there is none."""
    try:
        scorecard = cross_validate(
            table,
            labels,
            classes,
            groups=groups,
            balance=balance,
            leave_one_out=design.leave_one_out,
            trees=design.trees,
            seed=design.seed,
        )
    except TooFewQueries as error:
        return None, str(error)
    return scorecard, None
