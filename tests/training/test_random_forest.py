import numpy as np
import pytest

from qd_middleware.training import random_forest
from qd_middleware.training.random_forest import TooFewQueries, cross_validate, fit_forest
from qd_middleware.training.scorecard import score

CLASSES = ("hard", "easy")


@pytest.fixture(autouse=True)
def _quick_tuning(monkeypatch):
    monkeypatch.setattr(random_forest, "_TUNING_TREES", 2)


def test_a_forest_learns_a_rare_class_despite_gaps_in_the_data():
    features = np.random.default_rng(0).normal(size=(100, 3))
    labels = ["hard" if value < -1 else "easy" for value in features[:, 0]]
    features[::7, 1], features[:, 2], labels[0] = np.nan, np.nan, None
    forest, report = fit_forest(features, labels, CLASSES, trees=10)
    assert report.auc > 0.9
    assert np.sum(report.confusion) == 99
    assert forest.probabilities([-2, 0, 0])[0] > 0.5 > forest.probabilities([1, 0, 0])[0]


def test_smote_does_not_make_noise_look_predictable():
    """Resampling before the split gives an AUC above 0.9 on such data."""
    features = np.random.default_rng(0).normal(size=(200, 12))
    report = cross_validate(features, ["hard"] * 25 + ["easy"] * 175, CLASSES, trees=20)
    assert report.auc < 0.7


def test_variants_of_a_topic_are_held_out_together():
    features = np.repeat(np.random.default_rng(1).normal(size=(40, 4)), 20, axis=0)
    groups = [str(row // 20) for row in range(800)]
    labels = [CLASSES[int(group) % 2] for group in groups]
    assert cross_validate(features, labels, CLASSES, trees=5).auc > 0.95
    assert cross_validate(features, labels, CLASSES, trees=5, groups=groups).auc < 0.75


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["hard", "easy"] * 5, "Only 10 of 10 queries.*Judge more"),
        (["hard", "easy"] * 5 + [None] * 30, "Only 10 of 40.*leaves fewer out"),
        (["easy"] * 30, '"hard" is empty.*--definition'),
        (["hard"] * 2 + ["easy"] * 30, r'"hard" is too small \(hard 2, easy 30\)'),
    ],
)
def test_too_little_data_says_what_to_change(labels, message):
    with pytest.raises(TooFewQueries, match=message):
        fit_forest(np.zeros((len(labels), 1)), labels, CLASSES)


def test_the_papers_false_positive_rate_is_the_false_discovery_rate():
    """Table V(a) of the 2019 paper, which table II reports as 52.22% and 53.09%."""
    truth = np.repeat([0, 0, 1, 1], [43, 38, 47, 119])
    predicted = np.repeat([0, 1, 0, 1], [43, 38, 47, 119])
    card = score(CLASSES, truth, np.eye(2)[predicted])
    assert card.confusion == ((43, 38), (47, 119))
    assert card.false_discovery_rate == pytest.approx(0.5222, abs=1e-4)
    assert card.true_positive_rate == pytest.approx(0.5309, abs=1e-4)
    assert card.false_positive_rate == 47 / 166
    assert card.balanced_accuracy == pytest.approx((43 / 81 + 119 / 166) / 2)
    assert card.majority_accuracy == 166 / 247
