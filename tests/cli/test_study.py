import csv
import json
import math

import pytest


def test_a_study_of_files_alone_prints_both_papers_tables(qd, tmp_path):
    (tmp_path / "p.csv").write_text("topic,nqc\n" + "".join(f"{n},{n % 2}\n" for n in range(24)))
    (tmp_path / "s.csv").write_text("topic,a\n" + "".join(f"{n},{n % 2}\n" for n in range(24)))
    files = ("--predictors", tmp_path / "p.csv", "--scores", f"P@10={tmp_path / 's.csv'}")
    exports = ("--csv", tmp_path / "values.csv", "--html", tmp_path / "study.html")
    output = qd("study", *files, *exports, "--quick", "--trees", 5, check=True).stdout
    assert (tmp_path / "values.csv").read_text().split()[:3:2] == [
        "qid,query,nqc,P@10",
        "1,,1.0,1.0",
    ]
    page = (tmp_path / "study.html").read_text()
    assert page.count('<svg class="plot"') == 3
    assert "P@10 by nqc" in page
    assert "+1.000" in output
    assert "Confusion matrix, 3 gap:0.1,0.9" in output


def test_a_live_index_gives_the_papers_predictors(qd, upstream, sample, sample_index):
    live = (sample, "--index", sample_index, "--upstream", upstream, "-m", "nDCG@10", "--json")
    options = ("--definition", "percentile:30", "--quick", "--trees", 5)
    report = json.loads(qd("study", *live, *options, check=True).stdout)
    assert len(report["forest_features"]) == 8
    [result] = report["classifications"]
    assert sum(map(sum, result["scorecard"]["confusion"])) >= 20


def test_exact_statistics_are_those_of_the_documents(qd, upstream, make_index, tmp_path):
    texts = ["solar solar panel", "solar roof", "wind farm", "roof tile", "panel door", "oak door"]
    field = {"type": "text", "fields": {"stems": {"type": "text", "analyzer": "english"}}}
    index = make_index(
        {str(n): {"text": text} for n, text in enumerate(texts)},
        {"properties": {"text": field}},
        {"number_of_shards": 3},
    )
    (tmp_path / "qrels.csv").write_text("query,docid,rating\nsolar panels,0,1\n")
    (tmp_path / "body.json").write_text('{"query": {"match": {"text.stems": "{{query}}"}}}')
    inputs = ("--qrels", tmp_path / "qrels.csv", "--template", tmp_path / "body.json")
    features = [part for name in ("ictf", "scq_max", "clarity") for part in ("--feature", name)]
    options = ("--index", index, "--upstream", upstream, "--paper", "2005", "--exact")
    qd("study", *inputs, *features, *options, "--csv", tmp_path / "values.csv", check=True)
    [row] = csv.DictReader((tmp_path / "values.csv").read_text().splitlines())
    assert float(row["ictf"]) == pytest.approx((math.log2(13 / 3) + math.log2(13 / 2)) / 2)
    assert float(row["scq_max"]) == pytest.approx((1 + math.log(3)) * math.log(1 + 6 / 2))
    assert 0 < float(row["clarity"]) < math.log2(13 / 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "give --index, --run or --scores"),
        (("--run", "a.run"), "A run needs judgments"),
        (("--scores", "a.csv", "--exact"), "needs --index"),
        (("--scores", "AP=a.csv", "--csv", "a.csv"), "one of the study's inputs"),
    ],
)
def test_missing_inputs_are_named(qd, arguments, message):
    result = qd("study", *arguments)
    assert result.returncode == 1
    assert message in result.stderr
