import json
import os
from pathlib import Path

import ir_datasets
import pytest

from qd_middleware.datasets.collection import load_collection, load_documents
from qd_middleware.datasets.documents import Document, read_documents
from qd_middleware.datasets.qrels import read_qrels
from qd_middleware.datasets.runs import read_run
from qd_middleware.datasets.topics import read_topics
from qd_middleware.util.errors import QdError

CLASSIC = """
<top>
<num> Number: 051
<title> Topic: Solar &amp; wind R&notes
<desc> Description:
What does it
cost?
<narr> Narrative: Prices count.
</top>
"""


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("field", "text"),
    [
        (None, "Solar & wind R&notes"),
        ("description", "What does it cost?"),
        ("desc+narr", "What does it cost? Prices count."),
    ],
)
def test_classic_topics_give_the_chosen_field(saved, field, text):
    assert read_topics(saved(CLASSIC), field) == {"51": text}


@pytest.mark.parametrize(
    "text",
    [
        '<topics><topic number="7"><query>sun</query><description>x</description></topic></topics>',
        "7\tsun\n",
        "query,notes,qid\nsun,,7\n",
        '{"_id": 7, "text": "sun"}\n',
        '[\n{"qid": "7", "query": "sun"}\n]',
    ],
)
def test_other_topic_formats(saved, text):
    assert read_topics(saved(text)) == {"7": "sun"}


@pytest.mark.parametrize(
    ("text", "field", "message"),
    [
        (CLASSIC, "summary", 'file:2: no "summary" among num, title, desc, narr'),
        (CLASSIC.replace("</top>", ""), None, "file:2: <top> is not closed"),
        ("1\tsun\n1\twind\n", None, 'file:2: topic "1" appears twice'),
        ("<topics><topic>", None, "not valid XML"),
        ('{"_id": "1", "text": "sun"}\n{"_id": "2"', None, "file:2: not valid JSON"),
        ("", None, "no topics found"),
    ],
)
def test_broken_topics_name_the_place(saved, text, field, message):
    with pytest.raises(QdError, match=message):
        read_topics(saved(text), field)


def test_a_pipe_will_do_for_a_file():
    reading, writing = os.pipe()
    os.write(writing, b"id,query\n1,sun\n")
    os.close(writing)
    assert read_topics(Path(f"/dev/fd/{reading}")) == {"1": "sun"}
    os.close(reading)


@pytest.mark.parametrize(
    "text",
    [
        "q 0 a 2\nq Q0  b 0\nq 0 a 2\n",
        "q\t0\ta\t2\nq\t0\tb\t0\n",
        "query-id\tcorpus-id\tscore\nq\ta\t2\nq\tb\t0\n",
        "q\ta\t2\nq\tb\t0\n",
        "query,docid,rating\nq,a,2.0\nq,b,0.0\nunrated,,",
        'query,doc_id,judge_1,judge_2\nq,a,3.0,1.0\nq,b,"",0.0\n',
        '{"query_id":"q","doc_id":"a","relevance":2}\n{"query_id":"q","doc_id":"b","relevance":0}',
    ],
)
def test_qrels_formats(saved, text):
    assert read_qrels(saved(text)).qrels == {"q": {"a": 2, "b": 0}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("q 0 a 1\nq 0 b\n", "file:2: expected .* found 3 fields"),
        ("solar panel,a,1\n", "give it the header row"),
        ("q 0 a 1\nq 0 a 2\n", "file:2: .* graded both 1 and 2"),
        ("q 0 1 4711\n", "too large for a grade"),
        ("query,docid,rating\nq,a,\n", "no judgments found"),
    ],
)
def test_broken_qrels_name_the_place(saved, text, message):
    with pytest.raises(QdError, match=message):
        read_qrels(saved(text))


def test_quepid_judgments_need_no_topics(saved):
    collection = load_collection(None, qrels=saved('query,docid,rating\n" -solar, panel",a,2.5'))
    assert collection.topics == {"-solar, panel": "-solar, panel"}
    assert collection.notices == ["1 fractional grades were rounded to whole ones."]


def test_a_rank_eval_body_brings_its_requests(saved):
    ratings = [{"_index": "docs", "_id": "a", "rating": 1}]
    search = {"query": {"match": {"text": {"query": "sun"}}}}
    template = {"source": {"query": {"match": {"{{field}}": "{{words}}"}}}}
    params = {"field": "title", "words": 'a "b"'}
    body = {
        "templates": [{"id": "t", "template": template}],
        "requests": [
            {"id": "1", "request": search, "ratings": ratings},
            {"id": "2", "template_id": "t", "params": params, "ratings": ratings},
            {"id": "3", "request": search, "ratings": []},
        ],
    }
    collection = load_collection(None, qrels=saved(json.dumps(body, indent=2)))
    assert collection.topics == {"1": "sun", "2": 'a "b"'}
    assert collection.requests["2"] == {"query": {"match": {"title": 'a "b"'}}}


def test_topics_and_qrels_with_no_id_in_common_are_refused(saved):
    with pytest.raises(QdError, match='qrels have "q1", and the topics have "1"'):
        load_collection(None, topics=saved("1\tsun"), qrels=saved("q1 0 a 1", "qrels"))


def test_a_judged_topic_with_no_text_gets_a_notice(saved):
    qrels = saved("001 0 a 1\n2 0 a 1", "qrels")
    collection = load_collection(None, topics=saved("1\tsun\n3\tunjudged"), qrels=qrels)
    assert collection.topics == {"001": "sun"}
    assert collection.notices == ['1 of 2 judged topics have no text and are left out: "2".']


def test_a_missing_split_lists_the_others(sample):
    with pytest.raises(QdError, match=r"--split \(.*test"):
        load_collection(sample, split="nonesuch")


def test_an_ir_datasets_id_is_a_collection(saved):
    dataset = ir_datasets.create_dataset(
        docs_tsv=str(saved("a\tsolar panels\n", "docs")),
        queries_tsv=str(saved("1\tsun\n", "queries")),
        qrels_trec=str(saved("1 0 a 1\n", "qrels")),
    )
    ir_datasets.registry.register("qd-test/tiny", dataset)
    collection = load_collection("qd-test/tiny")
    assert (collection.topics, collection.qrels) == ({"1": "sun"}, {"1": {"a": 1}})
    assert list(collection.documents()) == [Document("a", "", "solar panels")]


def test_a_name_that_is_nothing_is_refused():
    with pytest.raises(QdError, match="no such folder, and not an ir_datasets id"):
        list(load_documents("no/such/collection"))


def test_trec_documents_lose_their_markup(saved):
    text = """<DOC><DOCNO> FT-1 </DOCNO><DOCID>9</DOCID>
    <HEADLINE>Sun</HEADLINE><TEXT><P>1 < 2 &amp; so on</P></TEXT></DOC><doc>
    <docno>2</docno>wind</doc>"""
    expected = [Document("FT-1", "Sun", "1 < 2 & so on"), Document("2", "", "wind")]
    assert list(read_documents(saved(text))) == expected


def test_a_folder_of_documents_is_read_whole(saved, tmp_path):
    saved("id,title\n1,Sun\n", "a.csv")
    saved('{"id": 2, "contents": "wind"}', "b.jsonl")
    assert [each.source()["text"] for each in read_documents(tmp_path)] == ["Sun", "wind"]


def test_a_text_under_an_unknown_name_is_not_dropped(saved):
    with pytest.raises(QdError, match='no "text" among _id, title, prose'):
        list(read_documents(saved('{"_id": "1", "title": "Sun", "prose": "hot"}')))


def test_a_run_is_ordered_as_trec_eval_orders_it(saved):
    run = read_run(saved("1 Q0 a 1 1.0 my run\n1 Q0 b 2 1.0 my run\n1 Q0 c 3 2.0 my run\n"))
    assert list(run["1"]) == ["c", "b", "a"]
