"""Scoring, with the faults that other evaluation tools have had."""

import io
from math import log2

import ir_measures
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from qd_middleware.datasets.runs import read_run
from qd_middleware.evaluation.measures import Scorer, depth_needed, read_measure
from qd_middleware.evaluation.significance import confidence_interval, holm, paired_t_test
from qd_middleware.evaluation.trec import format_qrels, format_run, with_judged_ids
from qd_middleware.util.errors import QdError


def test_ndcg_is_the_textbook_one():
    scores = Scorer({"q": {"a": 2, "b": 1}}).score({"q": ["b", "x", "a"]})
    assert scores["nDCG@10"]["q"] == pytest.approx((1 + 2 / 2) / (2 + 1 / log2(3)))


@pytest.mark.parametrize("other", ["a", "z"])
def test_renaming_a_document_moves_no_score(other):
    assert Scorer({"q": {"m": 1}}, ["RR"]).score({"q": [other, "m"]}) == {"RR": {"q": 1 / 2}}


@pytest.mark.parametrize("run", [{"1": ["a"]}, {"1": ["a"], "2": []}])
@pytest.mark.parametrize("measure", ["nDCG@10", "RR@10", "Judged@10", "AP"])
def test_a_query_with_no_hits_counts_as_zero(run, measure):
    scores = Scorer({"1": {"a": 1}, "2": {"a": 1}}, [measure]).score(run)
    assert scores[measure] == {"1": 1, "2": 0}


def test_one_set_of_judgments_scores_a_second_run():
    scorer = Scorer({"q": {"a": 1}}, ["RR"])
    assert [scorer.score({"q": run})["RR"]["q"] for run in (["x", "a"], ["a"])] == [1 / 2, 1]


def test_the_same_id_from_two_indices_counts_once():
    scores = Scorer({"q": {"a": 1, "b": 1}}, ["P@2", "nDCG@10"]).score({"q": ["a", "a", "b"]})
    assert scores == {"P@2": {"q": 1}, "nDCG@10": {"q": 1}}


def test_an_empty_set_of_judgments_spoils_no_later_query():
    scorer = Scorer({"1": {"a": 1}, "2": {}, "3": {"a": 1}}, ["AP"])
    assert scorer.score({topic: ["a"] for topic in "123"}) == {"AP": {"1": 1, "3": 1}}


def test_a_run_cut_inside_a_line_is_refused(tmp_path):
    (tmp_path / "run").write_text("1 Q0 a 1 2.0 tag\n1 Q0 b")
    with pytest.raises(QdError, match="run:2: expected"):
        read_run(tmp_path / "run")


def test_one_measures_gains_do_not_leak_into_another():
    qrels, run = {"q": {"a": 2, "b": 1}}, {"q": ["b", "a"]}
    together = Scorer(qrels, ["nDCG(gains={2:10})@10", "nDCG@10"]).score(run)
    assert together["nDCG@10"] == Scorer(qrels).score(run)["nDCG@10"]


@pytest.mark.parametrize(
    "measure",
    [
        ir_measures.AP,
        ir_measures.P(rel=2) @ 5,
        ir_measures.IPrec @ 0.5,
        ir_measures.RR(judged_only=True, rel=2),
        ir_measures.nDCG(dcg="exp-log2") @ 10,
        ir_measures.nDCG(gains={1: 2, 2: 10}) @ 10,
    ],
    ids=str,
)
def test_a_measure_is_read_as_ir_measures_writes_it(measure):
    assert read_measure(str(measure)).params == measure.params
    assert read_measure(f" {measure} ".replace("@", " @ ")) == measure


@pytest.mark.parametrize(
    "name", ["ndcg@", "Quality", "P", "P@0", "P@x", "AP(depth=3)", "P(2)@5", "P(rel=)@5", ""]
)
def test_a_wrong_measure_is_refused(name):
    with pytest.raises(QdError, match="Cannot use the measure"):
        Scorer({"q": {"a": 1}}, [name])


def test_the_depth_is_what_the_measures_read():
    assert (depth_needed(["nDCG@10", "R@50"]), depth_needed(["AP"])) == (50, 1000)


IDS = st.sampled_from(["a", "b", "c d", "#e", "é", "10", "9"])
QRELS = st.dictionaries(IDS, st.dictionaries(IDS, st.integers(0, 3), min_size=1), min_size=1)


@given(QRELS, st.lists(st.lists(IDS), min_size=7))
def test_trec_eval_scores_the_written_files_identically(qrels, rankings):
    run = dict(zip(qrels, rankings, strict=False))
    judged = pytrec_eval.parse_qrel(io.StringIO(format_qrels(qrels)))
    theirs = pytrec_eval.RelevanceEvaluator(judged, {"ndcg_cut_10"}).evaluate(
        pytrec_eval.parse_run(io.StringIO(format_run(run, "tag")))
    )
    ours = Scorer(qrels).score(run)["nDCG@10"]
    assert [theirs[topic]["ndcg_cut_10"] for topic in judged] == pytest.approx(list(ours.values()))


def test_a_written_run_reads_back(tmp_path):
    run = {"solar panel": ["a b", "c"], "wind": []}
    (tmp_path / "run").write_text(format_run(run, "tag"))
    qrels = {"solar panel": {"a b": 1}, "wind": {"c": 1}}
    assert with_judged_ids(read_run(tmp_path / "run"), qrels) == run


def test_the_paired_test_and_its_interval_agree_with_scipy():
    before, after = [0.1, 0.5, 0.3, 0.9, 0.2], [0.3, 0.4, 0.6, 0.9, 0.5]
    differences = [a - b for a, b in zip(after, before, strict=True)]
    expected = stats.ttest_rel(after, before)
    assert paired_t_test(differences) == pytest.approx(expected.pvalue)
    assert confidence_interval(differences) == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize("differences", [[0.0, 0.0], [0.4]])
def test_no_evidence_is_not_significant(differences):
    assert paired_t_test(differences) == 1


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
