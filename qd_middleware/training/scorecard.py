"""How well predicted classes agree with true ones."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix, roc_auc_score


class Scorecard(msgspec.Struct, frozen=True):
    """A classifier's metrics. The rates and the AUC are for the hardest class against the rest."""

    classes: tuple[str, ...]
    confusion: tuple[tuple[int, ...], ...]
    """A row for each true class, a column for each predicted one."""
    true_positive_rate: float
    false_discovery_rate: float | None
    """FP/(TP+FP), the 2019 paper's "false positive rate". None if no query is predicted hardest."""
    false_positive_rate: float
    """FP/(FP+TN)."""
    auc: float
    balanced_accuracy: float
    accuracy: float
    majority_accuracy: float
    """The accuracy of always answering with the largest class."""


def score(
    classes: Sequence[str], truth: NDArray[np.intp], probabilities: NDArray[np.float64]
) -> Scorecard:
    """Score predictions. `truth` holds each query's index in `classes`, all of which must occur."""
    matrix = confusion_matrix(truth, probabilities.argmax(axis=1), labels=range(len(classes)))
    sizes = matrix.sum(axis=1)
    true_positives, false_positives = int(matrix[0, 0]), int(matrix[1:, 0].sum())
    positives = true_positives + false_positives
    return Scorecard(
        classes=tuple(classes),
        confusion=tuple(map(tuple, matrix.tolist())),
        true_positive_rate=true_positives / int(sizes[0]),
        false_discovery_rate=false_positives / positives if positives else None,
        false_positive_rate=false_positives / int(sizes[1:].sum()),
        auc=float(roc_auc_score(truth == 0, probabilities[:, 0])),
        balanced_accuracy=float((matrix.diagonal() / sizes).mean()),
        accuracy=float(matrix.trace() / sizes.sum()),
        majority_accuracy=float(sizes.max() / sizes.sum()),
    )
