"""The 2005 paper's experiment: how each feature correlates with effectiveness."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np
from scipy import stats

from qd_middleware.evaluation.significance import holm
from qd_middleware.studies.observations import Observations
from qd_middleware.studies.per_topic import ByTopic

_METHODS = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}


class Correlation(msgspec.Struct, frozen=True):
    measure: str
    system: str
    feature: str
    topics: int
    coefficient: float | None
    """None if either variable is constant, or fewer than three topics have both."""
    p_value: float | None
    corrected_p_value: float | None
    """The p-value after Holm's correction over the features of one measure and system."""


def correlate(
    observations: Observations,
    features: Sequence[str],
    measures: Sequence[str],
    method: str = "pearson",
) -> list[Correlation]:
    """Correlate each feature with each measure, for the mean of the systems and then for each."""
    columns = observations.features(features)
    if observations.groups:
        observations.notices.append(
            "The p-values take the variants of one topic as independent, so they are too small."
        )
    found = []
    for measure in measures:
        for system, scores in observations.effectiveness(measure, each_system=True).items():
            tests = {name: _test(values, scores, method) for name, values in columns.items()}
            tested = {name: p for name, (*_, p) in tests.items() if p is not None}
            corrected = dict(zip(tested, holm(list(tested.values())), strict=True))
            found += [
                Correlation(measure, system, name, *test, corrected.get(name))
                for name, test in tests.items()
            ]
    return found


def _test(values: ByTopic, scores: ByTopic, method: str) -> tuple[int, float | None, float | None]:
    both = [(values[t], scores[t]) for t in scores if math.isfinite(values.get(t, math.nan))]
    if len(both) < 3 or not np.ptp(both, axis=0).all():
        return len(both), None, None
    coefficient, p_value = _METHODS[method](*np.transpose(both))
    return len(both), float(coefficient), float(p_value)
