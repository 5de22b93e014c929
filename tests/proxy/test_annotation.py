"""The `qd` object, and the confidence in it."""

import gzip
import json
import re

import pytest
from elasticsearch import Elasticsearch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.serving import serving
from qd_middleware.dsl.annotating import annotated
from tests.proxy.talk import NDJSON, call, match, running_node

ANNOTATE = (("X-QD-Annotate", "true"),)
KEYS = "difficulty class confidence route reason query dropped suggestion senses"


def strict(text):
    return {"query": {"match": {"text": {"query": text, "operator": "and"}}}}


def without_took(body):
    return re.sub(rb'"took" ?: ?\d+', b"", body)


@pytest.fixture(scope="module")
def rig(upstream, sample_index, sample_state):
    config = f'[index."{sample_index}"]\ndeadline_ms = 60000\n'
    with (
        running_node(upstream) as node,
        serving(node.url, "--translate", state=sample_state, config=config) as proxy,
    ):
        yield node, proxy


@pytest.fixture
def ask(rig, sample_index):
    return lambda body, path="_search", headers=ANNOTATE: call(
        rig[1].url, "POST", f"/{sample_index}/{path}", body, headers
    )


def test_it_says_what_was_searched_for_and_what_was_dropped(ask):
    reply = ask(strict("purple sourdouhg starter"))
    qd = reply.json["qd"]
    assert list(qd) == KEYS.split()
    assert (qd["query"], qd["dropped"]) == ("sourdough starter", ["purple"])
    assert ",".join(qd["route"]) == reply.headers["X-QD-Route"]
    assert float(reply.headers["X-QD-Confidence"]) == qd["confidence"]


@pytest.mark.parametrize(
    "parameters", ["", "?pretty", "?filter_path=hits.hits._id", "?filter_path=none"]
)
def test_the_rest_of_the_body_keeps_its_bytes(ask, parameters):
    body, path = match("sourdough starter"), f"_search{parameters}"
    plain, reply = ask(body, path, ()), ask(body, path)
    added = b'"qd":' + json.dumps(reply.json["qd"], separators=(",", ":")).encode()
    rest = reply.body.replace(b"," + added, b"").replace(added, b"")
    assert without_took(rest) == without_took(plain.body)
    assert 0 <= reply.json["qd"]["confidence"] <= 1


def test_annotating_an_untouched_reply_adds_no_search(rig, ask):
    ask(match("sourdough starter"), headers=())
    rig[0].seen.clear()
    assert ask(match("sourdough starter")).json["qd"]["route"] == []
    assert len(rig[0].seen) == 1


def test_confidence_tells_an_answer_from_a_page_of_stray_hits(ask):
    answered, stray, empty = (
        ask(match(text)).json["qd"]["confidence"]
        for text in (
            "how to feed a sourdough starter",
            "How do I reset my password at work?",
            "qqzzxx",
        )
    )
    assert answered > 0.5 > stray >= empty == 0


@pytest.mark.parametrize("parameters", ["", "?filter_path=responses.hits.hits._id"])
def test_each_item_of_a_batch_has_its_own(ask, parameters):
    bodies = [match("qqzzxx"), match("earthqauke"), {"query": {"match_all": {}}}]
    batch = b"".join(b"{}\n" + json.dumps(body).encode() + b"\n" for body in bodies)
    items = ask(batch, f"_msearch{parameters}", (*ANNOTATE, *NDJSON)).json["responses"]
    assert [item["qd"]["query"] for item in items] == [None, "earthquake", None]
    assert items[2]["qd"]["reason"] == "no_text"
    assert ["status" in item for item in items] == [not parameters] * 3


def test_a_compressed_reply_stays_compressed(upstream, sample_index):
    config = f'[embedder]\nmodel = "none"\n[index."{sample_index}"]\nannotate = true\n'
    search = ("POST", f"/{sample_index}/_search", match("volcano"))
    with serving(upstream, config=config) as proxy:
        reply = call(proxy.url, *search, [("Accept-Encoding", "gzip")])
        declined = call(proxy.url, *search, [("X-QD-Annotate", "false")])
    assert 0 < json.loads(gzip.decompress(reply.body))["qd"]["confidence"] < 1
    assert "qd" not in declined.json


def test_an_error_is_left_alone(ask):
    reply = ask(match("volcano", sort="no_such_field"))
    assert (reply.status, "qd" in reply.json) == (400, False)


def test_the_python_clients_ordinary_call_returns_it(rig, sample_index):
    with Elasticsearch(rig[1].url, headers=dict(ANNOTATE)) as client:
        reply = client.search(index=sample_index, query={"match": {"text": "earthqauke"}})
    assert reply["qd"]["query"] == "earthquake"


@given(st.dictionaries(st.text('a}"{'), st.text("} ,")), st.sampled_from([None, 2]))
def test_any_object_gains_just_one_key(document, indent):
    body = json.dumps(document, indent=indent).encode() + b"\n"
    assert json.loads(annotated(body, [1])) == document | {"qd": [1]}
