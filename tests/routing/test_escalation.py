"""A reranker, a second query and a plugin, on the least confident searches."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from opensearchpy import OpenSearch, helpers

from qd_middleware import Middleware, QdError
from qd_middleware.config.settings import EmbedderSettings
from qd_middleware.embedding.embedder import Embedder
from qd_middleware.embedding.rerankers import CrossEncoder
from qd_middleware.local.engine import local_engine
from qd_middleware.strategies import registry
from tests.proxy.talk import Exchange, running_node

DOUBTFUL, CLEAR = "how to keep a secret at night in water", "sourdough starter"
KNN_PLUGIN = os.environ.get("QD_TEST_KNN_PLUGIN")


def ids(result):
    return [hit["_id"] for hit in result.response["hits"]["hits"]]


def body(text, **rest):
    return {"query": {"match": {"text": text}}, **rest}


@pytest.fixture
def escalating(upstream, sample_index, sample_state, tmp_path):
    opened = []

    def open_(lines, index_lines="", cluster=upstream, index=sample_index):
        table = f'[index."{index}"]\ndeadline_ms = 60000\n{index_lines}\n'
        (tmp_path / "qd.toml").write_text(f'{table}[index."{index}".escalation]\n{lines}')
        options = {"state": sample_state, "config": tmp_path / "qd.toml", "live": True}
        opened.append(Middleware(cluster, index, **options))
        return opened[-1]

    yield open_
    for each in opened:
        each.close()


@pytest.fixture
def service(monkeypatch):
    """Answers as Cohere's rerank API does, best first, and prefers the later documents."""

    def rerank(exchange):
        places = reversed(range(len(exchange.read().json["documents"])))
        results = [{"index": n, "relevance_score": n / 100} for n in places]
        exchange.reply(200, json.dumps({"results": results}).encode())

    monkeypatch.setenv("QD_RERANK_KEY", "key-for-tests")
    with running_node() as node:
        node.behave = node.working = rerank
        node.lines = f'endpoint = "{node.url}/v1/rerank"\nreranker = "small"\n'
        yield node


def test_only_a_doubtful_search_reaches_the_service(escalating, service):
    qd = escalating(service.lines + "deadline_ms = 60000")
    assert "rerank" not in qd.search(CLEAR).decision.route
    assert service.seen == []
    decision = qd.search(DOUBTFUL).decision
    [seen] = service.seen
    assert (decision.route[-1], decision.confidence < 0.5) == ("rerank", True)
    assert seen.headers["Authorization"] == "Bearer key-for-tests"
    assert (seen.json["model"], seen.json["query"]) == ("small", DOUBTFUL)
    assert seen.json["top_n"] == len(seen.json["documents"]) == 20


def test_its_order_is_blended_in_and_pages_agree(escalating, service):
    plain, qd = escalating(""), escalating(service.lines + "weight = 1\ndeadline_ms = 60000")
    before, after = (ids(each.search(body(DOUBTFUL, size=100))) for each in (plain, qd))
    assert (after[0], sorted(after)) == (before[0], sorted(before))
    assert after.index(before[19]) < 5
    pages = (qd.search(body(DOUBTFUL, size=7, **{"from": n})) for n in range(0, len(after), 7))
    assert [id for page in pages for id in ids(page)] == after


@pytest.mark.parametrize("fault", ["error", "nonsense", "silence"])
def test_a_fault_leaves_the_rescue_and_its_later_pages_follow(escalating, service, fault):
    plain, qd = escalating(""), escalating(service.lines + "deadline_ms = 1500")
    service.answers(500 if fault == "error" else 200, b'{"results": []}')
    if fault == "silence":
        service.behave = Exchange.stall
    first = qd.search(body(DOUBTFUL))
    service.behave = service.working
    second = qd.search(body(DOUBTFUL, **{"from": 10}))
    assert first.decision.reason == "escalation_failed"
    assert ids(first) + ids(second) == ids(plain.search(body(DOUBTFUL, size=20)))
    assert not qd.search(body(DOUBTFUL)).decision.remembered


async def test_a_cross_encoder_loads_from_safetensors_and_prefers_the_answer():
    reranker = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")
    texts = ["Paris hosts many museums.", "Berlin has 3.5 million inhabitants.", "Berlin is old."]
    scores = await reranker.scores("How many people live in Berlin?", texts)
    await reranker.close()
    assert scores[1] > 5 > scores[2] > scores[0]


def test_a_template_with_no_place_for_the_query_is_refused(escalating, tmp_path):
    (template := tmp_path / "second.json").write_text('{"query": {"match_all": {}}}')
    with pytest.raises(QdError, match=r"second\.json: put"):
        escalating(f'template = "{template}"')


def test_the_recipe_has_a_language_model_rewrite_only_doubtful_queries(escalating, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "applications.md").read_text()
    [recipe] = [
        code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "Rewrite" in code
    ]
    monkeypatch.setattr(registry, "_registered", {})
    with running_node() as model:
        model.answers(200, b'{"choices": [{"message": {"content": "lava volcano eruption"}}]}')
        monkeypatch.setenv("LLM_URL", model.url)
        exec(recipe, {})
        qd = escalating("deadline_ms = 60000", 'strategies = ["semantic", "rewrite"]')
        assert "rewrite" not in qd.search(CLEAR).decision.route
        assert qd.search("qqzz ember xxyy").decision.route == ("rewrite",)
        assert len(model.seen) == 1


@pytest.mark.skipif(not KNN_PLUGIN, reason="QD_TEST_KNN_PLUGIN does not name the plugin's zip")
def test_a_knn_query_reorders_or_answers_under_the_callers_filters(escalating, tmp_path):
    shutil.unpack_archive(KNN_PLUGIN, tmp_path / "overlay" / "plugins" / "opensearch-knn")
    texts = [
        "A leather sofa for the living room",
        "A steel kettle for the living room",
        "A steel sofa bed for a small room",
    ]
    embedder = Embedder(EmbedderSettings())
    vector = {
        "type": "knn_vector",
        "dimension": 384,
        "method": {"name": "hnsw", "engine": "lucene"},
    }
    knn = {"knn": {"vector": {"vector": "{{vector}}", "k": 2, "filter": "{{filter}}"}}}
    (template := tmp_path / "second.json").write_text(json.dumps({"query": knn}))
    with (
        local_engine(heap="512m", overlay=tmp_path / "overlay") as engine,
        OpenSearch(engine.url, timeout=120) as client,
    ):
        mappings = {"properties": {"vector": vector}}
        client.indices.create(
            index="goods", body={"settings": {"index.knn": True}, "mappings": mappings}
        )
        documents = [
            {"_id": n, "text": text, "n": n, "vector": embedder.query(text).vector.tolist()}
            for n, text in enumerate(texts)
        ]
        helpers.bulk(client, documents, index="goods", refresh=True)
        lines = f'template = "{template}"\nshare = 1\ndeadline_ms = 60000'
        qd = escalating(lines, 'strategies = ["escalation"]', engine.url, "goods")
        assert sorted(ids(qd.search(body("couch")))) == ["0", "2"]
        narrowed = {"bool": {"must": body("couch")["query"], "filter": {"term": {"n": 2}}}}
        assert ids(qd.search({"query": narrowed})) == ["2"]
        reordered = qd.search(body("living room couch"), mode="escalation")
        assert (reordered.decision.route, ids(reordered)) == (("escalation",), ["0", "2", "1"])
