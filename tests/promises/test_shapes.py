"""Each shape that search boxes send is rescued, through the proxy."""

import gzip
import json
from urllib.parse import urlencode

import pytest

from tests.promises.shop import TEXT, both, match, shapes
from tests.proxy.talk import JSON, NDJSON

SHAPES = list(shapes(""))


def total(reply):
    return reply.json["hits"]["total"]["value"]


@pytest.mark.parametrize("shape", SHAPES)
def test_it_is_reordered(direct, proxied, shape):
    body = shapes(TEXT)[shape]
    before, after = direct.send(body), proxied.send(body, mode="always")
    assert "semantic" in after.route
    assert after.ids != before.ids
    assert total(after) == total(before)
    assert after.json.get("aggregations") == before.json.get("aggregations")


@pytest.mark.parametrize("shape", SHAPES)
def test_it_is_corrected(direct, proxied, shape):
    after = proxied.send(shapes("air conditoner", "and")[shape])
    assert after.query.strip("()") == "air conditioner"
    assert total(after) == total(direct.send(shapes("air conditioner", "and")[shape])) > 0


@pytest.mark.parametrize("shape", SHAPES)
def test_it_is_relaxed(direct, proxied, shape):
    body = shapes("quiet ceiling fan remote", "and")[shape]
    after = proxied.send(body)
    assert "relaxation" in after.route
    assert total(after) > total(direct.send(body)) == 0


def test_combined_fields_is_corrected(cluster, proxied):
    if all(node["version"].startswith("2.") for node in cluster.nodes.info()["nodes"].values()):
        pytest.skip("This engine has no combined_fields.")
    query = {"query": "air conditoner", "fields": ["title.en", "text"], "operator": "and"}
    assert total(proxied.send({"query": {"combined_fields": query}})) == 12


@pytest.mark.parametrize(
    "parameters",
    [
        {"q": "air conditoner", "df": "text", "default_operator": "AND"},
        {
            "source": json.dumps({"query": match("air conditoner", operator="and")}),
            "source_content_type": "application/json",
        },
    ],
)
def test_a_search_in_the_url_is_corrected(proxied, parameters):
    reply = proxied.send(None, f"_search?size=3&{urlencode(parameters)}")
    assert (total(reply), len(reply.ids)) == (12, 3)


def test_a_compressed_search_is_corrected(proxied):
    body = gzip.compress(json.dumps({"query": match("conditoner")}).encode())
    assert total(proxied.send(body, headers=(*JSON, ("Content-Encoding", "gzip")))) == 12


def test_filter_path_still_shapes_the_reply(proxied):
    body = {"query": match(TEXT)}
    full = proxied.send(body, mode="always")
    slim = proxied.send(body, "_search?filter_path=hits.hits._id", mode="always")
    assert slim.json == {"hits": {"hits": [{"_id": id} for id in full.ids]}}


def test_a_corrected_word_is_highlighted(proxied):
    [hit, *_] = proxied.send(shapes("conditoner")["highlight"]).json["hits"]["hits"]
    assert "<em>conditioner</em>" in hit["highlight"]["text"][0]


def test_a_search_with_its_own_rescore_is_not_reordered(direct, proxied):
    rescore = {"query": {"rescore_query": both(TEXT, type="phrase")}}
    body = {"query": match(TEXT), "rescore": rescore}
    reply = proxied.send(body, mode="always")
    assert (reply.route, reply.ids) == ("pass", direct.send(body).ids)


def batch(*items):
    return "".join(f"{json.dumps(head)}\n{json.dumps(body)}\n" for head, body in items).encode()


def test_a_batch_is_rescued_item_by_item(direct, proxied):
    body = batch(
        ({}, {"query": match("conditoner")}),
        ({"index": "qd-test-missing"}, {"query": match("conditoner")}),
        ({"preference": 7}, {"query": match("conditoner"), "min_score": 0.1}),
        ({}, {"query": match("kitchen tabel", operator="and"), "size": 0}),
    )
    reply = proxied.send(body, "_msearch", headers=NDJSON)
    items = reply.json["responses"]
    assert [item["status"] for item in items] == [200, 404, 200, 200]
    assert [items[n]["hits"]["total"]["value"] for n in (0, 2, 3)] == [12, 0, 12]


def test_a_rescue_past_the_clause_limit_does_not_hurt_its_neighbour(direct, proxied):
    padding = [{"term": {"category": f"c{n}"}} for n in range(1015)]
    crowded = {"query": {"bool": {"must": match(TEXT), "should": padding}}}
    body = batch(({}, crowded), ({}, {"query": match("conditoner")}))
    first, second = proxied.send(body, "_msearch", mode="always", headers=NDJSON).json["responses"]
    assert first["hits"]["total"] == direct.send(crowded).json["hits"]["total"]
    assert second["hits"]["total"]["value"] == 12
