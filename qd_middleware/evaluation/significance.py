"""Confidence intervals and paired tests, over queries."""

from collections.abc import Sequence

import numpy as np
from scipy import special

Interval = tuple[float, float]
ALPHA = 0.05  # The significance level of every test and interval.


def confidence_interval(values: Sequence[float], alpha: float = ALPHA) -> Interval | None:
    """Return Student's t interval for the mean, or None for fewer than two values."""
    if len(values) < 2:
        return None
    mean = float(np.mean(values))
    margin = float(special.stdtrit(len(values) - 1, 1 - alpha / 2)) * _standard_error(values)
    return mean - margin, mean + margin


def paired_t_test(differences: Sequence[float]) -> float:
    """The two-sided p-value that the mean difference is zero."""
    if len(differences) < 2 or not any(differences):
        return 1.0
    if (error := _standard_error(differences)) == 0:
        return 0.0
    return float(2 * special.stdtr(len(differences) - 1, -abs(np.mean(differences)) / error))


def holm(p_values: Sequence[float]) -> list[float]:
    """Apply Holm's step-down correction. The results are in the order of the input."""
    corrected = [1.0] * len(p_values)
    floor = 0.0
    for rank, position in enumerate(np.argsort(p_values)):
        floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[position]))
        corrected[position] = floor
    return corrected


def _standard_error(values: Sequence[float]) -> float:
    return float(np.std(values, ddof=1) / np.sqrt(len(values)))
