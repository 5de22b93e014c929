"""Indices and clusters that forbid part of what a rescue asks for."""

import json
import os
import uuid
from contextlib import ExitStack

import pytest
from opensearchpy import helpers

from benchmarks.serving import serving
from tests.promises.caller import Caller
from tests.promises.products import MAPPINGS, VAGUE, all_words, any_word, products
from tests.proxy.talk import call

HARD = {"query": any_word(VAGUE)}


@pytest.fixture(scope="module")
def url(upstream):
    with serving(
        upstream, "--no-check", config='index."qd-limited-*".deadline_ms = 60000'
    ) as proxy:
        yield proxy.url


@pytest.fixture(scope="module")
def make_index(cluster):
    """Its indices would upset the proxies of other tests, which search "qd-test-*"."""
    with ExitStack() as stack:

        def make(docs, mappings, settings=None):
            name = f"qd-limited-{uuid.uuid4().hex[:12]}"
            settings = {"number_of_replicas": 0} | (settings or {})
            cluster.indices.create(index=name, body={"mappings": mappings, "settings": settings})
            stack.callback(cluster.indices.delete, index=name)
            actions = ({"_index": name, "_id": id, "_source": each} for id, each in docs.items())
            helpers.bulk(cluster, actions, refresh=True)
            return name

        yield make


@pytest.fixture(scope="module")
def narrow(make_index):
    return make_index(products(), MAPPINGS, {"max_result_window": 50, "number_of_shards": 2})


@pytest.fixture(scope="module")
def sourceless(make_index):
    return make_index(products(), MAPPINGS | {"_source": {"enabled": False}})


@pytest.fixture(scope="module")
def renaming(upstream, make_index):
    target = f"/_search/pipeline/{(name := f'qd-test-{uuid.uuid4().hex}')}"
    rename = {"rename_field": {"field": "title", "target_field": "name"}}
    if call(upstream, "PUT", target, {"response_processors": [rename]}).status != 200:
        pytest.skip("This engine has no search pipelines.")
    yield make_index(products(), MAPPINGS, {"search.default_pipeline": name})
    call(upstream, "DELETE", target)


@pytest.fixture
def index(request):
    return request.getfixturevalue(request.param)


every_index = pytest.mark.parametrize("index", ["narrow", "sourceless", "renaming"], indirect=True)


@every_index
def test_a_restricted_index_is_respelled_and_loosened(url, index):
    respelled = Caller(url, index).send({"query": all_words("gardn hose")})
    loosened = Caller(url, index).send({"query": all_words("purple garden hose")})
    assert (respelled.query, respelled.total) == ("garden hose", 8)
    assert (loosened.query, loosened.total) == ("garden hose", 8)


@pytest.mark.parametrize("index", ["narrow", "renaming"], indirect=True)
def test_a_restricted_index_is_reordered(url, upstream, index):
    reply = Caller(url, index).send(HARD, mode="always")
    assert reply.reason is None
    assert reply.ids != Caller(upstream, index).send(HARD).ids


def test_without_a_source_the_reason_says_so(url, sourceless):
    reply = Caller(url, sourceless).send(HARD, mode="always")
    assert (reply.route, reply.reason) == ("pass", "no_text_in_source")


@pytest.fixture
def evaluate(qd, upstream, tmp_path):
    (tmp_path / "queries.tsv").write_text("1\tgarden hose\n")
    hoses = [id for id, each in products().items() if "hose" in each["title"]]
    (tmp_path / "qrels.txt").write_text("".join(f"1 0 {id} 1\n" for id in hoses))
    (tmp_path / "template.json").write_text(json.dumps({"query": any_word("{{query}}")}))
    files = ("--topics", "queries.tsv", "--qrels", "qrels.txt", "--template", "template.json")
    options = (*files, "--upstream", upstream, "--measure", "R@1000", "--json")
    return lambda index: qd("eval", "--index", index, *options, cwd=tmp_path, check=True).stdout


@every_index
def test_a_restricted_index_is_evaluated(evaluate, index, narrow):
    report = json.loads(evaluate(index))
    assert [report["systems"][name]["R@1000"] for name in ("baseline", "routed")] == [1, 1]
    assert ("max_result_window of 50" in str(report["notices"])) == (index == narrow)


def test_a_window_of_5000_is_evaluated_in_full(evaluate, make_index):
    report = json.loads(evaluate(make_index(products(), MAPPINGS, {"max_result_window": 5000})))
    assert "max_result_window" not in str(report["notices"])


def test_a_log_is_replayed_through_a_renaming_pipeline(qd, upstream, renaming, tmp_path):
    (tmp_path / "log.jsonl").write_text(json.dumps({"query": all_words("gardn hose")}))
    options = ("--index", renaming, "--upstream", upstream, "--json")
    report = json.loads(qd("replay", tmp_path / "log.jsonl", *options, check=True).stdout)
    assert (report["zero_hits"]["before"], report["zero_hits"]["after"]) == (1, 0)


@pytest.mark.parametrize("window", [15, 50, 5000])
def test_every_document_is_warmed_whatever_the_window(qd, upstream, make_index, window):
    index = make_index(products(), MAPPINGS, {"max_result_window": window, "number_of_shards": 2})
    warmed = qd("warm", "--index", index, "--upstream", upstream, "--json", check=True)
    assert json.loads(warmed.stdout)["documents"] == len(products())


def test_without_a_source_warming_says_so(qd, upstream, sourceless):
    warmed = qd("warm", "--index", sourceless, "--upstream", upstream)
    assert (warmed.returncode != 0, "_source is disabled" in warmed.stderr) == (True, True)


@pytest.mark.skipif("QD_TEST_UPSTREAM" in os.environ, reason="It changes the cluster's settings.")
def test_a_brand_is_corrected_where_expensive_queries_are_forbidden(url, cluster, make_index):
    me, setting = Caller(url, make_index(products(), MAPPINGS)), "search.allow_expensive_queries"
    cluster.cluster.put_settings(body={"transient": {setting: False}})
    try:
        replies = [me.send({"query": all_words(text)}) for text in ("tormnud", "quelin", "norvok")]
    finally:
        cluster.cluster.put_settings(body={"transient": {setting: None}})
    assert [reply.query for reply in replies] == ["tormund", "quellin", "norvik"]
