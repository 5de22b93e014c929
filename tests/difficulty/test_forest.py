import msgspec
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from qd_middleware.difficulty.forest import Forest, Leaf, Split
from qd_middleware.training.random_forest import export

STUMP = Forest(("hard", "easy"), (2.0,), ((Split(0, 1.0, 1, 2), Leaf((1, 0)), Leaf((0, 1))),))


def test_a_stored_forest_predicts_what_scikit_learn_predicts():
    random = np.random.default_rng(0)
    features = random.normal(size=(200, 5))
    model = RandomForestClassifier(20, random_state=0).fit(features, random.integers(3, size=200))
    stored = msgspec.json.encode(export(model, "abc", [0.0] * 5))
    forest = msgspec.json.decode(stored, type=Forest)
    on_thresholds = [[threshold] * 5 for threshold in model.estimators_[0].tree_.threshold]
    rows = np.vstack([random.normal(size=(100, 5)), on_thresholds])
    assert np.allclose([forest.probabilities(row) for row in rows], model.predict_proba(rows))


@pytest.mark.parametrize("missing", [np.nan, -np.inf])
def test_a_missing_value_stands_at_the_median(missing):
    assert STUMP.probabilities([missing]).tolist() == [0, 1]


def test_a_tree_may_be_one_leaf():
    forest = Forest(("hard", "easy"), (0.0,), ((Leaf((0.25, 0.75)),),))
    assert forest.probabilities([1.0]).tolist() == [0.25, 0.75]


@pytest.mark.parametrize(
    "root",
    [
        ["split", 0, 1.0, 0, 2],
        ["split", 0, 1.0, 1, 3],
        ["split", 1, 1.0, 1, 2],
        ["leaf", [1.0]],
        ["leaf", [2.0, -1.0]],
    ],
)
def test_a_damaged_forest_is_refused_on_load(root):
    stored = msgspec.json.decode(msgspec.json.encode(STUMP))
    stored["trees"][0][0] = root
    with pytest.raises(msgspec.ValidationError, match="node 0 of tree 0"):
        msgspec.convert(stored, Forest)
