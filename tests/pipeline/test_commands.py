"""`qd explain`, `qd calibrate` and `qd train`."""

import json
import shutil

import pytest

from qd_middleware.datasets.collection import load_collection

HARD = "trouble falling asleep at night"


@pytest.fixture
def run(qd, upstream, sample_index, state):
    def run_(*args, index=sample_index):
        return qd(*args, "--index", index, "--upstream", upstream, "--state", state)

    return run_


def test_explain_shows_predictors_route_terms_and_both_rankings(run):
    shown = run("explain", f"{HARD} [bold]", "--mode", "expansion,semantic").stdout
    for part in ("clarity", "class", "expansion, semantic", "Added terms", "Before", "After"):
        assert part in shown


def test_explain_leaves_out_the_predictors_that_have_no_value(qd, upstream, sample_index):
    shown = qd("explain", HARD, "--index", sample_index, "--upstream", upstream, check=True).stdout
    assert ("clarity" in shown, " nan" in shown) == (True, False)


def test_explain_as_json(run):
    found = json.loads(run("explain", "earthqauke", "--json").stdout)
    assert (found["route"][0], found["query"], found["before"]) == ("spelling", "earthquake", [])
    assert "earthquake" in found["after"][0]["snippet"].lower()


@pytest.mark.parametrize(
    ("args", "index", "cause"),
    [
        (["explain", HARD], "qd-test-absent", 'no index "qd-test-absent"'),
        (["explain", HARD, "--mode", "sometimes"], None, "Choose from auto"),
        (["calibrate"], "qd-test-absent", 'no index "qd-test-absent"'),
        (["calibrate", "--queries", "absent.txt"], None, "absent.txt"),
        (["train", "--predictors", "nqz"], None, '"nqz" is unknown'),
    ],
)
def test_bad_input_gets_one_line(run, sample_index, args, index, cause):
    result = run(*args, index=index or sample_index)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr


def test_calibrating_on_queries_spreads_them_over_the_classes(run, middleware, sample):
    done = json.loads(run("calibrate", "--queries", sample / "queries.jsonl", "--json").stdout)
    texts = load_collection(sample).topics.values()
    assert (done["queries"], done["embedder_suits"]) == (len(texts), True)
    qd = middleware()
    hard = sum(qd.assess(text).label.endswith("hard") for text in texts)
    assert hard == pytest.approx(len(texts) / 2, abs=2)


def test_calibrating_needs_no_queries(run, middleware, state, sample_index):
    shutil.rmtree(state / "indices" / sample_index)
    before = middleware().assess(HARD).difficulty
    assert "drawn from its documents" in run("calibrate", "--sample", 40).stdout
    assert middleware().assess(HARD).difficulty != before


def test_calibration_finds_an_index_that_the_embedder_cannot_read(run, make_index):
    words = ["Häuser", "Straße", "größer", "Fahrrad", "zwischen", "Küche", "Bahnhof", "schnell"]
    texts = (" ".join(words[(n * step) % 8] for step in (1, 3, 5, 7)) for n in range(30))
    index = make_index({str(n): {"text": f"{text} und"} for n, text in enumerate(texts)})
    assert "cannot read this index" in run("calibrate", index=index).stdout


def test_too_few_queries_to_calibrate_on(run, tmp_path):
    (tmp_path / "few.txt").write_text("solar panels\nsourdough\n")
    assert "needs 20" in run("calibrate", "--queries", tmp_path / "few.txt").stderr


def test_the_trained_forest_then_gives_the_classes(run, middleware, sample):
    options = ("--definition", "percentile:50", "--predictors", "2019,syntdist", "--json")
    done = json.loads(run("train", sample, *options).stdout)
    decision = middleware().assess(HARD)
    assert decision.label in done["cross_validated"]["classes"]
    assert set(decision.predictors) == set(done["predictors"]) > {"qf", "syntdist"}


def test_an_empty_class_says_what_to_change(run, sample):
    result = run("train", sample, "--definition", "threshold:1")
    assert result.returncode == 1
    assert "--definition" in result.stderr
