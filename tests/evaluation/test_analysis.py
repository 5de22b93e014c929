import pytest

from qd_middleware.evaluation import analysis
from qd_middleware.evaluation.report import Outcome, QueryResult, Routing


def query(baseline, always, difficulty, rescued):
    before = Outcome({"m": baseline}, difficulty=difficulty)
    after = Outcome({"m": always}, difficulty=difficulty, route=("expansion", "semantic"))
    systems = {"baseline": before, "routed": after if rescued else before, "always": after}
    return QueryResult("id", "text", systems)


QUERIES = [
    query(0, 1 / 2, 0.9, rescued=True),
    query(1 / 4, 0, 0.7, rescued=True),
    query(1 / 2, 1, 0.4, rescued=False),
    query(1, 3 / 4, 0.1, rescued=False),
]


def test_reference_routing():
    assert analysis.reference_routing(QUERIES, "m") == {
        "never": Routing(0, 7 / 16),
        "random": Routing(1 / 2, 8 / 16),
        "routed": Routing(1 / 2, 8 / 16),
        "always": Routing(1, 9 / 16),
        "oracle": Routing(1 / 2, 11 / 16),
    }


def test_quality_follows_the_hardest_queries_first():
    curve = analysis.quality_by_share(QUERIES, "m")["predicted"]
    assert [16 * score for _, score in curve] == [7, 9, 8, 10, 9]


def test_a_comparison_counts_winners_and_losers():
    routed, always = analysis.compare(QUERIES, ["routed", "always"], ["m"])
    assert (always.improved, always.degraded, always.harmed) == (2, 2, 2)
    assert (routed.difference, routed.relative) == (1 / 16, 1 / 7)


def test_several_comparisons_are_corrected_for():
    [alone] = analysis.compare(QUERIES, ["always"], ["m"])
    among, _ = analysis.compare(QUERIES, ["always", "routed"], ["m"])
    assert among.p_corrected > alone.p_corrected == alone.p_value
    assert among.interval_corrected[0] < among.interval[0] == alone.interval_corrected[0]


def test_a_query_counts_under_each_of_its_strategies():
    groups = analysis.by_strategy(QUERIES, "routed", "m")
    expected = [("expansion", 2, 1 / 4), ("semantic", 2, 1 / 4), ("pass", 2, 3 / 4)]
    assert [(group.name, group.queries, group.score) for group in groups] == expected


def test_a_perfect_prediction_has_a_tau_of_one():
    assert analysis.prediction_tau(QUERIES, "m") == pytest.approx(1)
