import itertools

import pytest

from benchmarks.serving import serving
from tests.proxy.talk import NO_EMBEDDER, running_node


@pytest.fixture(scope="session")
def docs(make_index):
    """Sixty short documents on three shards."""
    kinds = ["solar panel", "wind turbine", "heat pump", "solar roof", "battery pack"]
    topics = ["efficiency", "cleaning and repair", "cost in winter", "noise at night"]
    places = ["on farms", "in the city", "by the sea"]
    texts = map(" ".join, itertools.product(kinds, topics, places))
    sources = {f"d{n}": {"text": text, "n": n} for n, text in enumerate(texts)}
    return make_index(sources, settings={"number_of_shards": 3})


@pytest.fixture(scope="session")
def proxy(upstream, docs):
    """Straight to the engine, with time enough to finish every rescue."""
    with serving(upstream, config=f'[index."{docs}*"]\ndeadline_ms = 20000') as running:
        yield running


@pytest.fixture(scope="session")
def _tap(upstream, docs):
    config = f"{NO_EMBEDDER}[index.{docs}]\ndeadline_ms = 5000\n"
    with running_node(upstream) as node, serving(node.url, config=config) as running:
        yield node, running


@pytest.fixture
def node(_tap):
    """What `tapped` takes for its cluster."""
    _tap[0].reset()
    return _tap[0]


@pytest.fixture
def tapped(_tap, node):
    return _tap[1]
