"""The adapters and the manual's recipes, on the real frameworks."""

import re
from pathlib import Path

import pandas as pd
import pyterrier as pt
import pytest

from qd_middleware import AsyncMiddleware, QdError
from qd_middleware.datasets.collection import load_collection
from qd_middleware.integrations import langchain, pyterrier

MANUAL = Path(__file__).parents[2] / "docs" / "frameworks.md"


def recipe(heading, **names):
    """Run the code under a heading of the manual, and return the names that it defined."""
    section = MANUAL.read_text().partition(f"## {heading}\n")[2]
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], names)
    return names


def test_the_langchain_recipe(shared):
    [first, *_] = recipe("LangChain", qd=shared)["documents"]
    [hit] = shared.search("earthqauke", size=1).response["hits"]["hits"]
    assert (first.id, first.page_content) == (hit["_id"], hit["_source"]["text"])
    assert first.metadata["title"] == hit["_source"]["title"]
    assert first.metadata["qd"]["query"] == "earthquake"


async def test_langchain_awaits_either_form(shared, upstream, sample_index, warm_state):
    async with AsyncMiddleware(upstream, sample_index, state=warm_state) as qd:
        chains = [langchain.QdRetriever(middleware=each, k=2) | len for each in (qd, shared)]
        assert [await chain.ainvoke("coffee") for chain in chains] == [2, 2]


def test_langchain_takes_k_for_one_call_and_names_a_missing_field(shared):
    assert len(langchain.QdRetriever(middleware=shared).invoke("coffee", k=1)) == 1
    with pytest.raises(QdError, match="Set content_field"):
        langchain.QdRetriever(middleware=shared, content_field="body").invoke("coffee")


def test_a_pyterrier_experiment_scores_as_qd_eval_does(shared, sample):
    collection = load_collection(sample)
    topics = pd.DataFrame(list(collection.topics.items())[:10], columns=["qid", "query"])
    grades = [(q, *judged) for q in topics.qid for judged in collection.qrels[q].items()]
    qrels = pd.DataFrame(grades, columns=["qid", "docno", "label"])
    table = recipe("PyTerrier", qd=shared, topics=topics, qrels=qrels)["table"]
    report = shared.evaluate(topics=topics, qrels=qrels, measures=["nDCG@10"])
    expected = [report.systems[name]["nDCG@10"] for name in ("baseline", "routed")]
    # PyTerrier's scorer orders tied hits by id, where qd keeps the cluster's order.
    assert list(table["ndcg_cut_10"]) == pytest.approx(expected, abs=0.02)


def test_the_transformer_composes_and_keeps_the_querys_columns(shared):
    retriever = pyterrier.QdRetriever(shared, metadata=["title"])
    topics = pd.DataFrame({"qid": ["a", "b"], "query": ["zzzzqq", "coffee"], "user": [1, 2]})
    results = (retriever % 2)(topics)
    assert results[["qid", "user", "rank"]].values.tolist() == [["b", 2, 0], ["b", 2, 1]]
    assert {"docno", "score", "title"} <= set(pt.inspect.transformer_outputs(retriever, [*topics]))


def test_the_haystack_recipe(shared, monkeypatch):
    monkeypatch.setenv("HAYSTACK_TELEMETRY_ENABLED", "false")
    output = recipe("Haystack", qd=shared)["output"]["retriever"]
    assert "earthquake" in output["documents"][0].content.lower()
    assert output["decision"]["query"] == "earthquake"
