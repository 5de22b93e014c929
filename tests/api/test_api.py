import asyncio
import json

import pandas as pd
import pytest
from opensearchpy import AsyncOpenSearch

import qd_middleware
from qd_middleware import AsyncMiddleware, Middleware, QdError
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.offline import client

HARD = "trouble falling asleep at night"


def test_the_public_names():
    assert [getattr(qd_middleware, name).__name__ for name in qd_middleware.__all__] == [
        *("AsyncMiddleware", "Case", "Decision", "Evidence", "Middleware", "Need", "Proposal"),
        *("QdError", "Result", "Stage", "Strategy", "analyze", "predictor", "register_predictor"),
        "register_strategy",
    ]


@pytest.fixture(params=["opensearch-py", "elasticsearch"])
def own_client(request, cluster, upstream):
    return cluster if request.param == "opensearch-py" else client(UpstreamSettings((upstream,)))


def test_around_a_client_it_answers_as_it_does_from_a_url(
    shared, own_client, sample_index, warm_state
):
    expected = shared.search(HARD, mode="always")
    with Middleware(own_client, sample_index, state=warm_state) as qd:
        result = qd.search(HARD, mode="always")
    assert "semantic" in result.decision.route
    assert result.decision.difficulty == pytest.approx(expected.decision.difficulty)
    assert result.response["hits"] == expected.response["hits"]


def test_a_clients_error_names_the_cause(own_client):
    with (
        Middleware(own_client, "qd-test-absent") as qd,
        pytest.raises(QdError, match='no index "qd-test-absent"'),
    ):
        qd.search({"query": {"match_all": {}}})


async def test_the_async_form_takes_an_async_client(shared, upstream, sample_index, warm_state):
    async with (
        AsyncOpenSearch(upstream, timeout=120) as own,
        AsyncMiddleware(own, sample_index, state=warm_state) as qd,
    ):
        results = await asyncio.gather(qd.search(HARD, mode="always"), qd.search("earthqauke"))
        with pytest.raises(QdError, match="needs AsyncMiddleware"):
            Middleware(own, sample_index)
    assert results[0].response["hits"] == shared.search(HARD, mode="always").response["hits"]
    assert results[1].decision.query == "earthquake"
    with pytest.raises(QdError, match="async with"):
        await qd.search(HARD)


async def test_it_works_inside_a_running_loop_as_in_a_notebook(shared, sample):
    report = shared.evaluate(sample, measures=["nDCG@10"])
    assert report.systems["routed"]["nDCG@10"] > report.systems["baseline"]["nDCG@10"] > 0


@pytest.mark.parametrize(
    ("queries", "ids"),
    [
        (["coffee", "zzzzqq"], ["1", "2"]),
        ({7: "coffee", "b": "zzzzqq"}, ["7", "b"]),
        ([{"id": 7, "text": "coffee"}, {"id": 8, "text": "zzzzqq"}], ["7", "8"]),
        (pd.DataFrame({"qid": [7, 8], "query": ["coffee", "zzzzqq"]}), ["7", "8"]),
        (pd.Series({"a": "coffee", "b": "zzzzqq"}), ["a", "b"]),
    ],
)
def test_predict_takes_any_table_of_queries(shared, queries, ids):
    table = shared.predict(queries, predictors=["nqc", "query_length"])
    assert list(table.qid) == ids
    assert list(table.difficulty) == [shared.assess("coffee").difficulty, 1.0]
    assert list(table.nqc.isna()) == [False, True]
    assert list(table.query_length) == [1, 1]


def test_a_query_without_words_has_a_reason_and_no_values(shared):
    table = shared.predict(["?!", "the", "coffee"])
    assert table.reason[0] == "no_text"
    assert list(table.idf_max.isna()) == [True, False, False]


def test_retrieve_lists_the_hits_that_search_returns(shared):
    table = shared.retrieve(["earthqauke", "zzzzqq"], size=2, fields=["title"])
    hits = shared.search("earthqauke", size=2).response["hits"]["hits"]
    expected = [["1", hit["_id"], hit["_source"]["title"], "earthquake"] for hit in hits]
    assert table[["qid", "docno", "title", "searched_for"]].values.tolist() == expected
    assert list(table["rank"]) == [0, 1]


def test_no_queries_give_a_table_with_its_columns(shared):
    assert list(shared.retrieve([]))[:3] == ["qid", "query", "docno"]
    assert "nqc" in shared.predict([])


@pytest.mark.parametrize(
    "qrels",
    [{"q": {"earth-1": 1}}, pd.DataFrame({"qid": ["q"], "docno": ["earth-1"], "label": [1]})],
)
def test_evaluate_takes_tables_and_gives_them(shared, qrels):
    report = shared.evaluate(topics={"q": "earthqauke"}, qrels=qrels, measures="R@10")
    assert report.to_frame().set_index("system")["R@10"].to_dict() == {"baseline": 0, "routed": 1}
    rows = report.to_frame(per_query=True).set_index("system")
    assert rows.route["routed"].startswith("spelling")


def test_a_template_shapes_every_text(upstream, sample_index, warm_state):
    template = {"query": {"match": {"title": "{{query}}"}}, "_source": ["title"]}
    with Middleware(upstream, sample_index, state=warm_state, template=template) as qd:
        hits = qd.search("coffee", mode="off").response["hits"]["hits"]
    assert hits
    assert all(list(hit["_source"]) == ["title"] for hit in hits)


def test_a_summary_is_plain_json(shared):
    summary = shared.search("vegitarian protien").summary
    assert json.loads(json.dumps(summary)) == summary
    assert summary["query"] == "vegetarian protein"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda qd: qd.search(None), "query: expected a text or a search body"),
        (lambda qd: qd.search(["a", "b"]), "query: expected a text or a search body"),
        (lambda qd: qd.search({"query": object()}), "cannot be written as JSON"),
        (lambda qd: qd.search("tea", mode=1), "mode: expected some text"),
        (lambda qd: qd.search("tea", mode="often"), "Choose from auto"),
        (lambda qd: qd.search("tea", size="5"), "size: expected a whole number"),
        (lambda qd: qd.predict(5), "expected a list, a dict or a DataFrame"),
        (lambda qd: qd.predict(["tea", None]), "item 2: expected some text"),
        (lambda qd: qd.predict(pd.DataFrame({"query": ["tea", None]})), "item 2: expected some"),
        (lambda qd: qd.predict(pd.DataFrame({"words": ["tea"]})), 'no "text" among words'),
        (lambda qd: qd.predict([{"id": 1, "text": "a"}, {"id": 1, "text": "b"}]), "twice"),
        (lambda qd: qd.predict(["tea"], predictors=["ncq"]), "Choose from nqc"),
        (lambda qd: qd.retrieve(["tea"], fields=["score"]), "a name of its own"),
        (lambda qd: qd.evaluate(topics=["tea"], qrels=[1]), "item 1: expected a dict"),
        (lambda qd: qd.evaluate(topics=["tea"], qrels={"1": {"a": "high"}}), "high"),
        (lambda qd: qd.evaluate(5), "collection: expected a path"),
        (lambda qd: Middleware(object(), "docs"), "Give a URL"),
        (lambda qd: Middleware("http://127.0.0.1:1", ["docs"]), "index: expected some text"),
    ],
)
def test_wrong_input_is_a_qd_error(shared, call, message):
    with pytest.raises(QdError, match=message):
        call(shared)


def test_a_closed_one_says_so(upstream, sample_index):
    qd = Middleware(upstream, sample_index)
    qd.close()
    with pytest.raises(QdError, match="closed"):
        qd.assess(HARD)
