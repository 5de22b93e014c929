import pytest

from benchmarks.serving import serving
from tests.promises.caller import Caller
from tests.promises.products import FIELDS, products
from tests.proxy.talk import running_node

_FURNITURE = {
    f"{tenant}-{n}": {"title": f"{style} {thing}", "body": body, "brand": style, "tenant": tenant}
    for tenant, thing, body in [
        ("acme", "sofa", "A soft sofa with three seats and cushions."),
        ("zenith", "refrigerator", "A tall refrigerator with a freezer."),
    ]
    for n, style in enumerate(("Halden", "Norvik", "Norvik"))
}


@pytest.fixture(scope="session")
def make_store(make_index, cluster):
    """`make_store()` gives a new index. "NAME-acme" is an alias that shows one tenant's part."""

    def make(changes=None):
        shared = {id: doc | {"tenant": "acme"} for id, doc in products().items()}
        mappings = {"properties": FIELDS | {"tenant": {"type": "keyword"}}}
        name = make_index(shared | _FURNITURE | (changes or {}), mappings)
        acme = {"filter": {"term": {"tenant": "acme"}}}
        cluster.indices.put_alias(index=name, name=f"{name}-acme", body=acme)
        return name

    return make


@pytest.fixture(scope="session")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("snapshot-promises")


@pytest.fixture(scope="session")
def rig(upstream, state):
    """Its router keeps every reordering, as these tests are about what one does and costs."""
    config = '[index."qd-test-*"]\ndeadline_ms = 60000\neffort = 1'
    with (
        running_node(upstream) as node,
        serving(node.url, "--no-check", state=state, config=config) as proxy,
    ):
        yield node, proxy.url


@pytest.fixture(scope="session")
def store(make_store, warm, state):
    warm(name := make_store(), state)
    return name


@pytest.fixture(scope="session")
def engine(upstream, store):
    return Caller(upstream, store)
