"""The 2019 paper's learner: SMOTE, then a random forest tuned by cross-validation.

Whatever is learned from data (medians, synthetic queries, settings, trees) is learned inside a
fold, so no figure comes from a query that had a part in the model that judged it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sklearn
from imblearn.over_sampling import SMOTE
from numpy.typing import ArrayLike, NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.preprocessing import StandardScaler

from qd_middleware.difficulty.forest import Forest, Leaf, Split, Tree, filled
from qd_middleware.training.scorecard import Scorecard, score
from qd_middleware.util.errors import QdError

FEWEST_QUERIES = 20
FEWEST_IN_CLASS = 5
TREES = 100

_FOLDS = 5
_TUNING_FOLDS = 3
_TUNING_TREES = 20
# Bounds the size of the model file and the time that serving takes, however many queries there are.
_MOST_LEAVES = 48


class TooFewQueries(QdError):
    """A definition of difficulty leaves too little to learn from."""


class _Shape(NamedTuple):
    min_samples_leaf: int
    max_features: str | float


_GRID = (_Shape(10, "sqrt"), _Shape(10, 0.7), _Shape(2, "sqrt"), _Shape(2, 0.7))


@dataclass(frozen=True)
class _Sample:
    features: NDArray[np.float64]
    truth: NDArray[np.intp]
    groups: NDArray[Any]
    classes: tuple[str, ...]

    def __getitem__(self, rows: NDArray[Any]) -> "_Sample":
        return _Sample(self.features[rows], self.truth[rows], self.groups[rows], self.classes)


def fit_forest(
    features: ArrayLike,
    labels: Sequence[str | None],
    classes: Sequence[str],
    *,
    trees: int = TREES,
    seed: int = 0,
) -> tuple[Forest, Scorecard]:
    """A forest fitted on all the labelled rows, and its method's five-fold scorecard.

    Rows labelled None are left out, and features may be NaN. `classes` is hardest first.
    """
    report = cross_validate(features, labels, classes, trees=trees, seed=seed)
    sample = _sample(features, labels, classes, None)
    learner = _Learner(balance=True, seed=seed)
    model, medians = learner.fit(sample, learner.tune(sample), trees)
    return export(model, classes, medians), report


def cross_validate(
    features: ArrayLike,
    labels: Sequence[str | None],
    classes: Sequence[str],
    *,
    groups: Sequence[str] | None = None,
    leave_one_out: bool = False,
    balance: bool = True,
    trees: int = TREES,
    seed: int = 0,
) -> Scorecard:
    """Rows of one group, such as the variants of a topic, are held out together.

    Tuning anew for every query left out would cost several times more, so each fifth of the
    queries shares the settings that were tuned on the other four fifths.
    """
    sample = _sample(features, labels, classes, groups)
    learner = _Learner(balance, seed)
    probabilities = np.zeros((len(sample.truth), len(classes)))
    for fold in learner.folds(sample, _FOLDS):
        shape = learner.tune(sample[~fold])
        singly = (sample.groups == group for group in np.unique(sample.groups[fold]))
        for held in singly if leave_one_out else [fold]:
            probabilities[held] = learner.predict(sample, held, shape, trees)
    return score(classes, sample.truth, probabilities)


def export(model: Any, classes: Sequence[str], medians: Sequence[float]) -> Forest:
    """A fitted `RandomForestClassifier` as plain data."""
    trees = tuple(_export_tree(estimator.tree_) for estimator in model.estimators_)
    return Forest(tuple(classes), tuple(medians), trees)


def _export_tree(tree: Any) -> Tree:
    columns = (tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.value)
    return tuple(
        Leaf(tuple(value[0])) if left < 0 else Split(feature, threshold, left, right)
        for feature, threshold, left, right, value in zip(
            *(column.tolist() for column in columns), strict=True
        )
    )


def _sample(
    features: ArrayLike,
    labels: Sequence[str | None],
    classes: Sequence[str],
    groups: Sequence[str] | None,
) -> _Sample:
    kept = [(row, label) for row, label in enumerate(labels) if label is not None]
    members = {(groups[row] if groups else row, label) for row, label in kept}
    sizes = Counter(label for _, label in members)
    if len(kept) < FEWEST_QUERIES:
        way_out = "Judge more queries"
        if len(labels) >= FEWEST_QUERIES:
            way_out += ", or choose a definition that leaves fewer out"
        raise TooFewQueries(
            f"Only {len(kept)} of {len(labels)} queries have a class, and a forest needs "
            f"{FEWEST_QUERIES}. {way_out}."
        )
    smallest = min(classes, key=lambda name: sizes[name])
    if sizes[smallest] < FEWEST_IN_CLASS:
        tally = ", ".join(f"{name} {sizes[name]}" for name in classes)
        state = "too small" if sizes[smallest] else "empty"
        raise TooFewQueries(
            f'The class "{smallest}" is {state} ({tally}); each needs {FEWEST_IN_CLASS} queries. '
            "Change --definition to fewer or other cuts, choose a --measure with fewer ties, "
            "or judge more queries."
        )
    rows = [row for row, _ in kept]
    table = np.asarray(features, dtype=np.float64)[rows]
    return _Sample(
        np.where(np.isfinite(table), table, np.nan),
        np.array([classes.index(label) for _, label in kept]),
        np.array(groups or range(len(labels)))[rows],
        tuple(classes),
    )


@dataclass(frozen=True)
class _Learner:
    balance: bool
    seed: int

    def folds(self, sample: _Sample, count: int) -> Iterator[NDArray[np.bool_]]:
        """Which rows each fold holds out."""
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=self.seed)
        for _, held in splitter.split(sample.features, sample.truth, sample.groups):
            if len(held):
                yield np.isin(np.arange(len(sample.truth)), held)

    def tune(self, sample: _Sample) -> _Shape:
        """The settings with the lowest class-balanced Brier score: steadier than accuracy."""
        folds = list(self.folds(sample, _TUNING_FOLDS))
        wanted = np.eye(len(sample.classes))[sample.truth]
        weights = 1 / np.bincount(sample.truth)[sample.truth]

        def loss(shape: _Shape) -> float:
            predicted = np.zeros_like(wanted)
            for held in folds:
                predicted[held] = self.predict(sample, held, shape, _TUNING_TREES)
            return float(weights @ ((predicted - wanted) ** 2).sum(axis=1))

        return min(_GRID, key=loss)

    def predict(
        self, sample: _Sample, held: NDArray[np.bool_], shape: _Shape, trees: int
    ) -> NDArray[np.float64]:
        model, medians = self.fit(sample[~held], shape, trees)
        predicted = np.zeros((int(held.sum()), len(sample.classes)))
        predicted[:, model.classes_] = model.predict_proba(filled(sample.features[held], medians))
        return predicted

    def fit(self, sample: _Sample, shape: _Shape, trees: int) -> tuple[Any, list[float]]:
        with sklearn.config_context(skip_parameter_validation=True):
            imputer = SimpleImputer(strategy="median", keep_empty_features=True)
            features, truth = imputer.fit_transform(sample.features), sample.truth
            sizes = np.unique(truth, return_counts=True)[1]
            if self.balance and len(sizes) > 1 and sizes.min() > 1:
                # Unscaled, the predictor with the largest unit would choose SMOTE's neighbours.
                scaler = StandardScaler()
                smote = SMOTE(k_neighbors=min(5, int(sizes.min()) - 1), random_state=self.seed)
                scaled, truth = smote.fit_resample(scaler.fit_transform(features), truth)
                features = scaler.inverse_transform(scaled)
            model = RandomForestClassifier(
                trees, max_leaf_nodes=_MOST_LEAVES, random_state=self.seed, **shape._asdict()
            )
            return model.fit(features, truth), imputer.statistics_.tolist()
