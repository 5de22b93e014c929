import pytest

from qd_middleware.studies.observations import Observations
from qd_middleware.util.errors import QdError


@pytest.fixture
def observe(tmp_path):
    def read(*contents, measure=None):
        observed = Observations()
        for content in contents:
            (tmp_path / "s").write_text(content, encoding="utf-8", newline="")
            observed.add_scores(tmp_path / "s", measure)
        return observed

    return read


@pytest.mark.parametrize(
    "content",
    [
        "topic,ap\n51,0.25\n52,0.5\n",
        "\ufeffResults\r\n\r\nTopic;AP\r\n051;0,25\r\n052;0,5\r\n53;N/A\r\nMean;0,375\r\n",
        ",map,remarks\n51.0,0.25,checked\n52.0,0.5,\n",
        "map    \t51\t0.2500\nmap    \t52\t0.5000\nrunid  \tall\tbm25\nmap    \tall\t0.3750\n",
        "51\tAP\t0.2500\n52\tAP\t0.5000\nall\tAP\t0.3750\n",
        "topic,query,system,AP,class,hits\n51,oil,s,0.25,hard,3\n52,gas,s,0.5,easy,9\n",
    ],
    ids=["plain", "spreadsheet", "pandas", "trec_eval", "ir_measures", "qd eval"],
)
def test_scores_read_alike_however_they_were_saved(observe, content):
    assert observe(content).scores == {"AP": {"s": {"51": 0.25, "52": 0.5}}}


def test_systems_are_averaged_over_those_that_have_the_topic(observe):
    observed = observe("topic,a,b\n1,0.25,0.75\n2,1,\n", measure="P@10")
    assert observed.effectiveness("P@10", each_system=False) == {"mean": {"1": 0.5, "2": 1}}


def test_variants_bring_their_texts_and_their_topic(observe):
    observed = observe("qid\ttopic\tquery\tap\n1-a\t1\toil spill\t0.5\n")
    assert (observed.texts, observed.groups) == ({"1-a": "oil spill"}, {"1-a": "1"})


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (["51,0.25\n52,0.5\n"], "no header row"),
        (["51,0\n52,0.5\n"], "no header row"),
        (["topic,a\n51,high\n52,1\n"], 's:2, "a": expected a number'),
        (["topic,a\n51,0.1\n51,0.2\n"], 's:3: topic "51" has two values'),
        (["topic,a\n51,0.1\n", "topic,a\n51,0.2\n"], "Name each file's measure"),
        ([""], "no values"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(observe, contents, message):
    with pytest.raises(QdError, match=message):
        observe(*contents)


def test_a_topic_missing_from_one_run_scores_zero_there(tmp_path):
    (tmp_path / "a").write_text("1 Q0 d 1 1.0 a\n2 Q0 d 1 1.0 a\n")
    (tmp_path / "b").write_text("1 Q0 d 1 1.0 b\n")
    observed = Observations()
    observed.add_runs([tmp_path / "a", tmp_path / "b"], {t: {"d": 1} for t in "123"}, ["P@1"])
    assert observed.scores == {"P@1": {"a": {"1": 1, "2": 1}, "b": {"1": 1, "2": 0}}}
