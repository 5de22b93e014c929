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

MIN_QUERIES = 20
MIN_CLASS_SIZE = 5
TREES = 100

_FOLDS = 5
_TUNING_FOLDS = 3
_TUNING_TREES = 20
# This limit bounds the model file's size and the time to serve it, however many queries there are.
_MAX_LEAVES = 48


class TooFewQueries(QdError):
    """A definition of difficulty leaves too little to learn from."""


class _Hyperparameters(NamedTuple):
    min_samples_leaf: int
    max_features: str | float


_GRID = (
    _Hyperparameters(10, "sqrt"),
    _Hyperparameters(10, 0.7),
    _Hyperparameters(2, "sqrt"),
    _Hyperparameters(2, 0.7),
)


@dataclass(frozen=True)
class _Dataset:
    features: NDArray[np.float64]
    truth: NDArray[np.intp]
    groups: NDArray[Any]
    classes: tuple[str, ...]

    def __getitem__(self, rows: NDArray[Any]) -> "_Dataset":
        return _Dataset(self.features[rows], self.truth[rows], self.groups[rows], self.classes)


def fit_forest(
    features: ArrayLike,
    labels: Sequence[str | None],
    classes: Sequence[str],
    *,
    trees: int = TREES,
    seed: int = 0,
) -> tuple[Forest, Scorecard]:
    """Fit a forest on all the labelled rows, and return it with its five-fold scorecard.

    Rows labelled None are left out, and features may be NaN. `classes` is hardest first.
    """
    report = cross_validate(features, labels, classes, trees=trees, seed=seed)
    data = _dataset(features, labels, classes, None)
    learner = _Learner(balance=True, seed=seed)
    model, medians = learner.fit(data, learner.tune(data), trees)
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
    """Cross-validate. Rows of one group, such as the variants of a topic, are held out together.

    Tuning anew for every query left out would cost several times more, so each fifth of the queries
    shares the hyperparameters that were tuned on the other four fifths.
    """
    data = _dataset(features, labels, classes, groups)
    learner = _Learner(balance, seed)
    probabilities = np.zeros((len(data.truth), len(classes)))
    for fold in learner.folds(data, _FOLDS):
        params = learner.tune(data[~fold])
        singly = (data.groups == group for group in np.unique(data.groups[fold]))
        for held_out in singly if leave_one_out else [fold]:
            probabilities[held_out] = learner.predict(data, held_out, params, trees)
    return score(classes, data.truth, probabilities)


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


def _dataset(
    features: ArrayLike,
    labels: Sequence[str | None],
    classes: Sequence[str],
    groups: Sequence[str] | None,
) -> _Dataset:
    kept = [(row, label) for row, label in enumerate(labels) if label is not None]
    members = {(groups[row] if groups else row, label) for row, label in kept}
    sizes = Counter(label for _, label in members)
    if len(kept) < MIN_QUERIES:
        advice = "Judge more queries"
        if len(labels) >= MIN_QUERIES:
            advice += ", or choose a definition that leaves fewer out"
        raise TooFewQueries(
            f"Only {len(kept)} of {len(labels)} queries have a class, and a forest needs "
            f"{MIN_QUERIES}. {advice}."
        )
    smallest = min(classes, key=lambda name: sizes[name])
    if sizes[smallest] < MIN_CLASS_SIZE:
        counts = ", ".join(f"{name} {sizes[name]}" for name in classes)
        state = "too small" if sizes[smallest] else "empty"
        raise TooFewQueries(
            f'The class "{smallest}" is {state} ({counts}); each needs {MIN_CLASS_SIZE} queries. '
            "Change --definition to fewer or other cuts, choose a --measure with fewer ties, "
            "or judge more queries."
        )
    rows = [row for row, _ in kept]
    table = np.asarray(features, dtype=np.float64)[rows]
    return _Dataset(
        np.where(np.isfinite(table), table, np.nan),
        np.array([classes.index(label) for _, label in kept]),
        np.array(groups or range(len(labels)))[rows],
        tuple(classes),
    )


@dataclass(frozen=True)
class _Learner:
    balance: bool
    seed: int

    def folds(self, data: _Dataset, count: int) -> Iterator[NDArray[np.bool_]]:
        """Yield a mask of the rows that each fold holds out."""
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=self.seed)
        for _, held_out in splitter.split(data.features, data.truth, data.groups):
            if len(held_out):
                yield np.isin(np.arange(len(data.truth)), held_out)

    def tune(self, data: _Dataset) -> _Hyperparameters:
        """Choose by the lowest class-balanced Brier score, which varies less than accuracy does."""
        folds = list(self.folds(data, _TUNING_FOLDS))
        one_hot = np.eye(len(data.classes))[data.truth]
        weights = 1 / np.bincount(data.truth)[data.truth]

        def loss(params: _Hyperparameters) -> float:
            predicted = np.zeros_like(one_hot)
            for held_out in folds:
                predicted[held_out] = self.predict(data, held_out, params, _TUNING_TREES)
            return float(weights @ ((predicted - one_hot) ** 2).sum(axis=1))

        return min(_GRID, key=loss)

    def predict(
        self, data: _Dataset, held_out: NDArray[np.bool_], params: _Hyperparameters, trees: int
    ) -> NDArray[np.float64]:
        model, medians = self.fit(data[~held_out], params, trees)
        predicted = np.zeros((int(held_out.sum()), len(data.classes)))
        predicted[:, model.classes_] = model.predict_proba(filled(data.features[held_out], medians))
        return predicted

    def fit(self, data: _Dataset, params: _Hyperparameters, trees: int) -> tuple[Any, list[float]]:
        with sklearn.config_context(skip_parameter_validation=True):
            imputer = SimpleImputer(strategy="median", keep_empty_features=True)
            features, truth = imputer.fit_transform(data.features), data.truth
            sizes = np.unique(truth, return_counts=True)[1]
            if self.balance and len(sizes) > 1 and sizes.min() > 1:
                # Without scaling, the predictor with the largest range would pick the neighbours.
                scaler = StandardScaler()
                smote = SMOTE(k_neighbors=min(5, int(sizes.min()) - 1), random_state=self.seed)
                scaled, truth = smote.fit_resample(scaler.fit_transform(features), truth)
                features = scaler.inverse_transform(scaled)
            model = RandomForestClassifier(
                trees, max_leaf_nodes=_MAX_LEAVES, random_state=self.seed, **params._asdict()
            )
            return model.fit(features, truth), imputer.statistics_.tolist()
