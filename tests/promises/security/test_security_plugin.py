"""The promises hold on OpenSearch's security plugin, with real users and the shipped role."""

import json
import os
import shutil
from pathlib import Path

import pytest

from benchmarks.serving import serving
from tests.promises.caller import Caller, counts, shown
from tests.promises.products import BY_BRAND, FIELDS, VAGUE, all_words, any_word, products, within
from tests.promises.security.secured import PASSWORD, login, secured_engine
from tests.proxy.talk import NDJSON, NO_EMBEDDER, call

PLUGIN = os.environ.get("QD_TEST_SECURITY_PLUGIN")
pytestmark = pytest.mark.skipif(not PLUGIN, reason="QD_TEST_SECURITY_PLUGIN names no zip.")

ROLE_FILE = Path(__file__).parents[3] / "es_plugin_config" / "engine" / "role-opensearch.json"
ADDRESSES = {"acme": "192.0.2.1", "zenith": "192.0.2.2"}
"""The user "kiosk" gets the role of the tenant whose address is in X-Forwarded-For."""
SECRET_TYPO = {"query": all_words("projekt nightingal")}
TYPO = {"query": all_words("gardn hose")}
HARD = {"query": any_word(VAGUE)}
LOOSE = {"query": all_words("large yoga mat")}


def documents(plan):
    """Acme's plans come first. Zenith's products have a supplier, which is confidential."""
    acme = {"title": "Project nightingale", "body": plan, "tenant": "acme"}
    zenith = {"tenant": "zenith", "description": "We buy it from Kestrelworks, at half the price."}
    return {f"a{n}": acme for n in range(12)} | {id: doc | zenith for id, doc in products().items()}


def roles():
    """The shipped role, and copies of it that hide documents or fields."""
    shipped = json.loads(ROLE_FILE.read_text())
    [permission] = shipped["index_permissions"]

    def hiding(**rules):
        return shipped | {"index_permissions": [permission | rules]}

    return {
        "reader": shipped,
        **{name: hiding(dls=json.dumps({"term": {"tenant": name}})) for name in ADDRESSES},
        "auditor": hiding(dls=json.dumps({"exists": {"field": "tenant"}})),
        "clerk": hiding(fls=["~description"]),
        "skimmer": hiding(fls=["title"]),
    }


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    users = [*roles(), "kiosk", "stranger"]
    with secured_engine(PLUGIN, tmp_path_factory.mktemp("overlay"), users) as url:
        for name, role in roles().items():
            hosts = [ADDRESSES[name]] if name in ADDRESSES else []
            put(url, f"/_plugins/_security/api/roles/{name}", role)
            mapping = {"users": [name], "hosts": hosts}
            put(url, f"/_plugins/_security/api/rolesmapping/{name}", mapping)
        load(url, "docs", documents("The merger plan keeps the warm staff on a cold day."))
        load(url, "docs-huge", documents("The merger plan has many pages. " * 8000))
        yield url


def put(url, target, body, headers=()):
    reply = call(url, "PUT", target, body, (login("admin"), *headers))
    assert reply.status < 300 and not reply.json.get("errors"), reply.body


def load(url, index, docs):
    mappings = {"properties": FIELDS | {"tenant": {"type": "keyword"}}}
    put(url, f"/{index}", {"mappings": mappings, "settings": {"number_of_replicas": 0}})
    rows = [row for id, doc in docs.items() for row in ({"index": {"_id": id}}, doc)]
    bulk = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
    put(url, f"/{index}/_bulk?refresh=true", bulk, NDJSON)


@pytest.fixture(scope="module")
def warmed(qd, secured, tmp_path_factory):
    """What `qd warm` printed, and its state folder. It sees every tenant's documents."""
    state = tmp_path_factory.mktemp("secured-state")
    user = {"QD_USERNAME": "reader", "QD_PASSWORD": PASSWORD}
    options = ("--index", "docs", "--upstream", secured, "--state", state, "--json")
    return json.loads(qd("warm", *options, env=user, check=True).stdout), state


def serve(secured, state, tables=""):
    return serving(secured, state=state, config=f'{tables}[index."docs*"]\ndeadline_ms = 60000')


@pytest.fixture(scope="module")
def proxy(secured, warmed, tmp_path_factory):
    state = shutil.copytree(warmed[1], tmp_path_factory.mktemp("copy") / "state")
    with serve(secured, state) as running:
        yield running.url


def user(url, name, index="docs"):
    return Caller(url, index, [login(name)])


def kiosk(url, tenant):
    return Caller(url, "docs", [login("kiosk"), ("X-Forwarded-For", ADDRESSES[tenant])])


def test_the_shipped_role_can_warm_an_index(warmed):
    assert warmed[0]["documents"] == 140


def test_the_shipped_role_can_search_and_be_rescued(proxy):
    assert user(proxy, "reader").send(TYPO).total == 8
    assert "semantic" in user(proxy, "reader").send(HARD, mode="always").route


def test_the_shipped_role_can_send_a_batch(proxy):
    items = user(proxy, "reader").batch([TYPO, LOOSE]).json["responses"]
    assert [item["hits"]["total"]["value"] for item in items] == [8, 8]


def test_the_shipped_role_cannot_write(proxy):
    assert call(proxy, "PUT", "/docs/_doc/new", {"title": "x"}, [login("reader")]).status == 403


@pytest.mark.parametrize(("headers", "status"), [([], 401), ([login("stranger")], 403)])
def test_a_caller_without_access_gets_the_clusters_refusal(secured, proxy, headers, status):
    assert user(proxy, "reader").send(SECRET_TYPO).total == 12
    reply, own = (Caller(url, "docs", headers).attempt(SECRET_TYPO) for url in (proxy, secured))
    assert (reply.status, reply.body, reply.query) == (status, own.body, None)


@pytest.mark.parametrize("tenant", [user, kiosk], ids=["by user", "by address"])
@pytest.mark.parametrize("page", [{"from": 10}, {}, {"size": 0}], ids=["later", "first", "count"])
def test_a_word_of_hidden_documents_is_never_shown(proxy, tenant, page):
    assert tenant(proxy, "acme").send(SECRET_TYPO).query == "project nightingale"
    reply = tenant(proxy, "zenith").send(SECRET_TYPO | page)
    assert (reply.total, "nightingale" in shown(reply)) == (0, False)


@pytest.mark.parametrize("tenant", [user, kiosk], ids=["by user", "by address"])
def test_a_tenant_that_finds_nothing_costs_another_no_correction(proxy, tenant):
    body = {"query": all_words("ofice chair")}
    assert tenant(proxy, "acme").send(body).total == 0
    assert tenant(proxy, "zenith").send(body).total == 8


@pytest.mark.parametrize("tenant", [user, kiosk], ids=["by user", "by address"])
def test_reordering_and_senses_draw_only_on_visible_documents(proxy, tenant):
    options = {"mode": "always", "headers": [("X-QD-Senses", "true")]}
    assert "merger" in shown(tenant(proxy, "acme").send(HARD, **options))
    reply = tenant(proxy, "zenith").send(HARD | {"size": 140}, **options)
    assert "semantic" in reply.route
    assert not any(word in shown(reply) for word in ("merger", "nightingale", "staff"))


@pytest.mark.parametrize("fields", [["title", "description"], ["*"]])
def test_a_word_of_a_hidden_field_is_never_shown(proxy, fields):
    body = {"query": all_words("kestrelwoks", fields)}
    assert user(proxy, "reader").send(body).query == "kestrelworks"
    reply = user(proxy, "clerk").send(body)
    assert (reply.total, "kestrelworks" in shown(reply)) == (0, False)


def test_one_tenants_huge_documents_cost_another_no_rescue(proxy):
    user(proxy, "acme", "docs-huge").send(SECRET_TYPO | {"_source": False}, mode="always")
    zenith = user(proxy, "zenith", "docs-huge")
    assert zenith.send(TYPO).total == 8
    assert "semantic" in zenith.send(HARD, mode="always").route


def test_hits_and_order_do_not_depend_on_who_searched_before(secured):
    """It is not warmed, so each proxy must find the text fields from its callers' searches.

    There is no embedder, because a cold order moves as the background fills the vector cache.
    """
    searches = [HARD, TYPO, LOOSE, {"query": any_word("keeps drinks frozn")}]
    callers = [(user, "skimmer"), (kiosk, "acme"), (user, "clerk"), (kiosk, "zenith")]

    def results(in_turn):
        with serve(secured, None, NO_EMBEDDER) as running:
            return {
                (name, n): (reply.route, reply.total, reply.ids)
                for caller, name in in_turn
                for n, body in enumerate(searches)
                for reply in [caller(running.url, name).send(body, mode="always")]
            }

    assert results(callers) == results(reversed(callers))


@pytest.mark.parametrize("size", [3, 10])
@pytest.mark.parametrize("text", [VAGUE, "keeps you warm in the hills", "warm blankit for camping"])
def test_pages_agree_under_document_level_security(proxy, text, size):
    zenith, body = user(proxy, "zenith"), {"query": any_word(text)}
    walked, whole = zenith.walk(body, size, mode="always"), body | {"size": 140}
    assert walked == zenith.send(whole, mode="always").ids


@pytest.mark.parametrize("text", ["gardn hose", "large yoga mat", "large popular gift yoga mat"])
def test_document_level_security_changes_no_rescues_matches(proxy, text):
    """The auditor's rule hides nothing. Any rule adds 1 to scores, and drops `matched_queries`."""
    body = {"query": all_words(text), "size": 140}
    confined, free = (user(proxy, name).send(body) for name in ("auditor", "reader"))
    assert set(confined.ids) == set(free.ids) != set()


def test_search_after_and_facets_agree_under_document_level_security(proxy):
    zenith = user(proxy, "zenith")
    facets = zenith.send(TYPO | BY_BRAND)
    walked = zenith.walk_after(TYPO | {"size": 3, "sort": ["_score", "sku"]})
    assert (sorted(walked), facets.total) == (sorted(facets.ids), 8)
    for brand, count in counts(facets.json, "brand").items():
        assert zenith.send({"query": within(TYPO["query"], brand=brand)}).total == count
