import csv
import json

import pytest


@pytest.fixture
def predict(qd, upstream, sample_index, sample_state):
    cluster = ("--index", sample_index, "--upstream", upstream, "--state", sample_state)
    return lambda *args, **options: qd("predict", *args, *cluster, **options)


def test_topics_become_a_table_that_a_study_reads(qd, predict, sample, tmp_path):
    table, scores = tmp_path / "predictors.csv", tmp_path / "scores.csv"
    predict("--topics", sample / "queries.jsonl", "--predictor", "nqc", "-o", table, check=True)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert list(rows[0]) == ["qid", "query", "difficulty", "class", "reason", "nqc"]
    scores.write_text("qid,AP\n" + "".join(f"{row['qid']},{row['difficulty']}\n" for row in rows))
    options = ("--paper", "2005", "--feature", "difficulty", "--json")
    report = qd("study", "--predictors", table, "--scores", scores, *options, check=True)
    [result] = json.loads(report.stdout)["correlations"]
    assert (result["topics"], result["coefficient"]) == (30, pytest.approx(1))


def test_a_list_of_queries_as_json(predict):
    printed = predict("--queries", "/dev/stdin", "--json", input="tea, green\n\nzzzzqq\n").stdout
    first, empty = json.loads(printed)
    assert (first["query"], first["query_length"]) == ("tea, green", 2)
    assert (empty["qid"], empty["difficulty"], empty["nqc"]) == ("3", 1, None)


def test_the_queries_must_be_given(predict):
    assert "Give the queries in one way" in predict().stderr
