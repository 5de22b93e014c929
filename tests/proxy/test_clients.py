"""The official clients index, search and page through the proxy, with sniffing and gzip on."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from elasticsearch import Elasticsearch

from benchmarks.serving import serving
from qd_middleware.local.engine import DEFAULT_VERSION, install_opensearch
from tests.proxy.talk import NDJSON, call, match

CLIENTS = Path(__file__).parent / "clients"


@pytest.fixture(scope="module")
def translating(upstream):
    config = '[index."qd-test-*"]\nmode = "always"\ndeadline_ms = 20000'
    elastic = call(upstream, "GET", "/_nodes/http").headers["X-Elastic-Product"]
    with serving(upstream, *(() if elastic else ["--translate"]), config=config) as proxy:
        yield proxy


def run(*command, **environment):
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_shop_worked(output):
    seen = json.loads(output)
    assert sorted(map(int, seen.pop("paged"))) == list(range(25))
    assert seen == {"scrolled": 25, "batched": 25, "exists": True, "corrected": 25}


@pytest.mark.parametrize("module", ["opensearchpy", "elasticsearch"])
def test_python_client(translating, make_index, module):
    shop = (sys.executable, CLIENTS / "shop.py")
    assert_shop_worked(run(*shop, module, translating.url, make_index({})))


def test_python_client_8(translating, make_index, tmp_path):
    # It needs an older elastic-transport than version 9 does, so it gets a folder of its own.
    uv = shutil.which("uv")
    pip = (uv, "pip") if uv else (sys.executable, "-m", "pip")
    run(*pip, "install", "--target", tmp_path, "elasticsearch>=8,<9", UV_PYTHON=sys.executable)
    shop = (sys.executable, CLIENTS / "shop.py", "elasticsearch", translating.url, make_index({}))
    assert list(tmp_path.glob("elasticsearch-8.*"))
    assert_shop_worked(run(*shop, PYTHONPATH=str(tmp_path)))


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js")
def test_javascript_client(translating, make_index, tmp_path):
    options = ("--no-package-lock", "--no-audit", "--ignore-scripts", "--prefer-offline")
    run("npm", "install", "--prefix", tmp_path, *options, "@elastic/elasticsearch@8")
    shop = ("node", CLIENTS / "shop.js", translating.url, make_index({}))
    assert_shop_worked(run(*shop, NODE_PATH=str(tmp_path / "node_modules")))


@pytest.mark.skipif(not shutil.which("mvn"), reason="needs Maven")
def test_java_client(translating, make_index, tmp_path):
    fetch = ("dependency:copy-dependencies", f"-DoutputDirectory={tmp_path}")
    run("mvn", "--batch-mode", "--quiet", "--file", CLIENTS / "pom.xml", *fetch)
    java = install_opensearch(DEFAULT_VERSION) / "lib" / "jvm" / "bin" / "java"
    shop = (java, "-cp", f"{tmp_path}/*", CLIENTS / "Shop.java", translating.url, make_index({}))
    assert_shop_worked(run(*shop))


def test_a_batch_from_the_java_high_level_client_is_rescued(node, tapped, docs):
    """Version 7 writes `types`, which only servers of its own age accept."""
    node.behave = lambda it: it.reply() if b'"types":[]' in it.read().body else it.forward()
    head = {"index": [docs], "types": [], "search_type": "query_then_fetch"}
    body = f"{json.dumps(head, separators=(',', ':'))}\n{json.dumps(match('turbinne'))}\n"
    reply = call(tapped.url, "POST", "/_msearch", body.encode(), NDJSON)
    assert reply.headers["X-QD-Query"] == "turbine"


def test_a_search_that_ubi_records_is_rescued_and_recorded_once(node, tapped, docs):
    """No engine here has the plugin, so the node takes the section out."""

    def behave(exchange):
        body = exchange.read().json
        recorded.extend([body.pop("ext")] if "ext" in body else [])
        exchange.seen.body = json.dumps(body).encode()
        exchange.forward()

    recorded, ext, node.behave = [], {"ubi": {"query_id": "q-1"}}, behave
    reply = call(tapped.url, "POST", f"/{docs}/_search", match("cleanning", ext=ext))
    assert (reply.total, recorded) == (15, [ext])
    body = match("solar noise in winter", ext=ext)
    reply = call(tapped.url, "POST", f"/{docs}/_search", body, [("X-QD-Mode", "expansion")])
    assert (reply.headers["X-QD-Route"], recorded) == ("expansion", [ext, ext])


def test_a_clients_first_call_may_be_a_rescued_search(translating, docs):
    with Elasticsearch(translating.url) as client:
        reply = client.search(index=docs, body=match("solar roof by the sea"))
    assert "semantic" in reply.meta.headers["X-QD-Route"]


@pytest.mark.parametrize("target", ["/_nodes/_all/http", "/_nodes/http,settings?pretty"])
def test_a_sniffer_is_given_the_name_that_it_used(proxy, target):
    nodes = call(proxy.url, "GET", target, None, [("Accept-Encoding", "gzip")]).json["nodes"]
    assert {node["http"]["publish_address"] for node in nodes.values()} == {"localhost:80"}


def test_an_operator_still_sees_the_nodes_own_addresses(proxy, upstream):
    target = "/_nodes?filter_path=nodes.*.http"
    assert call(proxy.url, "GET", target).body == call(upstream, "GET", target).body
