import json

import pytest
from elasticsearch import helpers

from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.documents import Document
from qd_middleware.indexing.loading import index_documents
from qd_middleware.util.errors import QdError
from qd_middleware.util.processes import free_port
from tests.proxy.talk import JSON, NDJSON, call, running_node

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


def test_a_language_chooses_the_analyzer(load, cluster, index_name):
    load(index := index_name(), [Document("1", "", "Die Stühle")], language="german")
    assert cluster.count(index=index, body={"query": {"match": {"text": "Stuhl"}}})["count"] == 1
    with pytest.raises(QdError, match=r"Choose from .*german"):
        load(index_name(), NEW, language="klingon")


def test_serverless_chooses_its_own_shards(upstream, index_name):
    """The refusal is worded as in elasticsearch issue 137484."""

    def serverless(exchange):
        seen = exchange.read()
        if b"number_of_shards" in seen.body:
            reason = "Settings are not available when running in serverless mode"
            return exchange.reply(400, json.dumps({"error": {"reason": reason}}).encode(), JSON)
        kind = NDJSON if "_bulk" in seen.target else JSON
        reply = call(upstream, seen.method, seen.target, seen.body or None, kind)
        return exchange.reply(reply.status, reply.body, JSON)

    with running_node(upstream) as node:
        node.behave = serverless
        assert index_documents(UpstreamSettings(urls=(node.url,)), index_name(), NEW).documents == 1
