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
from tests.proxy.talk import call, match

CLIENTS = Path(__file__).parent / "clients"


@pytest.fixture(scope="module")
def translating(upstream):
    config = '[index."qd-test-*"]\nmode = "always"\ndeadline_ms = 20000'
    with serving(upstream, "--translate", config=config) as proxy:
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
