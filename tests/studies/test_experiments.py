import math

import pytest

from qd_middleware.studies.correlation import correlate
from qd_middleware.studies.design import Design
from qd_middleware.studies.observations import Observations
from qd_middleware.studies.report import run_study
from qd_middleware.training import random_forest
from qd_middleware.util.errors import QdError


def by_topic(values):
    return {str(topic): value for topic, value in enumerate(values)}


def test_correlations_are_given_for_the_mean_and_for_each_system():
    systems = {"a": by_topic([1, 3, 2, 4]), "b": by_topic([3, 1, 4, 2])}
    observed = Observations(predictors={"x": by_topic([1, 2, 3, 4])}, scores={"AP": systems})
    found = {each.system: each for each in correlate(observed, ["x"], ["AP"])}
    assert {name: each.coefficient for name, each in found.items()} == pytest.approx(
        {"mean": 2 / math.sqrt(5), "a": 0.8, "b": 0}
    )
    assert found["a"].p_value == pytest.approx(0.2)  # With four topics, p is 1 - |r|.


def test_a_constant_or_missing_feature_has_no_correlation():
    predictors = {"same": by_topic([1, 1, 1, 1]), "gaps": by_topic([1, 2, math.nan, math.nan])}
    observed = Observations(predictors=predictors, scores={"AP": {"a": by_topic([1, 2, 3, 4])}})
    assert [each.coefficient for each in correlate(observed, [*predictors], ["AP"])] == [None] * 2


def test_files_of_different_topics_are_refused():
    observed = Observations(predictors={"x": {"301": 1}}, scores={"AP": {"a": {"51": 1}}})
    with pytest.raises(QdError, match=r'scores have "51", and the features "301"'):
        correlate(observed, ["x"], ["AP"])


def test_a_misspelled_feature_gets_a_suggestion():
    observed = Observations(texts={"1": "oil"}, scores={"AP": {"a": {"1": 1}}})
    with pytest.raises(QdError, match='Did you mean "syntdist"'):
        correlate(observed, ["syndist"], ["AP"])


def test_leave_one_out_judges_every_query_and_skips_what_it_cannot_learn(monkeypatch):
    monkeypatch.setattr(random_forest, "_TUNING_TREES", 1)
    scores = by_topic([0.1] * 10 + [0.5] * 14)
    observed = Observations(predictors={"x": scores}, scores={"P@10": {"a": scores}})
    report = run_study(Design(experiments=[2], trees=3), observed)
    none_at_zero, at_a_tenth, _ = report.classifications
    assert at_a_tenth.scorecard.confusion == ((10, 0), (0, 14))
    assert '"hard" is empty' in none_at_zero.skipped
