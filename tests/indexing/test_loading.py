import json

import pytest
from elasticsearch import helpers

from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.documents import Document
from qd_middleware.indexing.loading import index_documents
from qd_middleware.util.errors import QdError
from qd_middleware.util.processes import free_port

NEW = [Document("new", "Solar", "panels")]


@pytest.fixture
def load(upstream):
    return lambda *args, **options: index_documents(
        UpstreamSettings(urls=(upstream,)), *args, **options
    )


def ids(cluster, index):
    return [hit["_id"] for hit in cluster.search(index=index)["hits"]["hits"]]


def broken_after(count):
    yield from (Document(str(number), "", "sun") for number in range(count))
    raise QdError("a broken line")


def test_the_command_loads_searchable_documents(qd, upstream, cluster, index_name):
    index, corpus = index_name(), '{"_id": "1", "title": "Solar", "text": "panels"}\n' * 2
    options = ("--index", index, "--upstream", upstream, "--shards", 2, "--json")
    result = qd("index", "--corpus", "/dev/stdin", *options, input=corpus, check=True)
    assert json.loads(result.stdout) == {"index": index, "documents": 1, "repeated": 1}
    found = cluster.search(index=index, body={"query": {"match": {"text": "panel"}}})
    assert found["hits"]["hits"][0]["_source"] == {"title": "Solar", "text": "Solar panels"}
    assert found["_shards"]["total"] == 2


def test_an_index_is_replaced_only_when_asked(load, cluster, make_index):
    index = make_index({"old": {"text": "wind"}})
    with pytest.raises(QdError, match="--overwrite"):
        load(index, NEW)
    assert ids(cluster, index) == ["old"]
    load(index, NEW, overwrite=True)
    assert ids(cluster, index) == ["new"]


def test_a_broken_file_leaves_the_old_index(load, cluster, make_index):
    index = make_index({"old": {"text": "wind"}})
    with pytest.raises(QdError, match="a broken line"):
        load(index, broken_after(1500), overwrite=True)
    assert ids(cluster, index) == ["old"]


def test_a_broken_file_leaves_no_half_index(load, cluster, index_name):
    index = index_name()
    with pytest.raises(QdError, match="a broken line"):
        load(index, broken_after(1500))
    assert not cluster.indices.exists(index=index)


def test_a_pattern_deletes_nothing(load, cluster, make_index):
    index = make_index({"old": {"text": "wind"}})
    with pytest.raises(QdError, match="no pattern"):
        load(f"{index}*", NEW, overwrite=True)
    assert ids(cluster, index) == ["old"]


def test_a_batch_that_the_cluster_rejects_as_busy_is_sent_again(
    load, cluster, index_name, monkeypatch
):
    real = helpers.bulk

    def busy_once(*args, **options):
        monkeypatch.setattr(helpers, "bulk", real)
        raise helpers.BulkIndexError("busy", [{"index": {"_id": "new", "status": 429}}])

    monkeypatch.setattr(helpers, "bulk", busy_once)
    assert load(index_name(), NEW).documents == 1


def test_an_unreachable_cluster_is_named():
    with pytest.raises(QdError, match=r"Cannot reach the cluster: .*refused"):
        index_documents(UpstreamSettings(urls=(f"http://127.0.0.1:{free_port()}",)), "docs", NEW)
