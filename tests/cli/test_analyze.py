import csv
import json

import pytest

from qd_middleware.predictors.linguistic import FEATURES


def test_one_text_gives_the_papers_names_in_lower_case(qd):
    features = json.loads(qd("analyze", "members of congress", "--json", check=True).stdout)
    assert tuple(features) == FEATURES
    assert features["nbwords"] == 3


def test_a_topic_file_gives_a_csv_row_for_each_topic(qd, tmp_path):
    (tmp_path / "topics.tsv").write_text("1\toil spills\n2\t=SUM(cells), please\n")
    output = qd("analyze", "--topics", tmp_path / "topics.tsv", check=True).stdout
    first, second = csv.DictReader(output.splitlines())
    assert (first["topic"], float(first["nbwords"])) == ("1", 2)
    assert second["text"] == "'=SUM(cells), please"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Give either"),
        (("oil", "-o", "a.xlsx"), ".csv or .json"),
        (("--topics", "a.csv", "-o", "a.csv"), "would overwrite"),
        (("oil",), "Set QD_SPACY_MODEL"),
    ],
)
def test_a_mistake_gets_one_line(qd, arguments, message):
    result = qd("analyze", *arguments, env={"QD_SPACY_MODEL": "no-such-folder"})
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert message in line
