import json

import pytest


def test_a_study_of_files_alone_prints_both_papers_tables(qd, tmp_path):
    (tmp_path / "p.csv").write_text("topic,nqc\n" + "".join(f"{n},{n % 2}\n" for n in range(24)))
    (tmp_path / "s.csv").write_text("topic,a\n" + "".join(f"{n},{n % 2}\n" for n in range(24)))
    files = ("--predictors", tmp_path / "p.csv", "--scores", f"P@10={tmp_path / 's.csv'}")
    output = qd("study", *files, "--quick", "--trees", 5, check=True).stdout
    assert "+1.000" in output
    assert "Confusion matrix, 3 gap:0.1,0.9" in output


def test_a_live_index_gives_the_papers_predictors(qd, upstream, sample, sample_index):
    live = (sample, "--index", sample_index, "--upstream", upstream, "-m", "nDCG@10", "--json")
    options = ("--definition", "percentile:30", "--quick", "--trees", 5)
    report = json.loads(qd("study", *live, *options, check=True).stdout)
    assert len(report["forest_features"]) == 8
    [result] = report["classifications"]
    assert sum(map(sum, result["scorecard"]["confusion"])) >= 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((), "give --index, --run or --scores"), (("--run", "a.run"), "A run needs judgments")],
)
def test_missing_inputs_are_named(qd, arguments, message):
    result = qd("study", *arguments)
    assert result.returncode == 1
    assert message in result.stderr
