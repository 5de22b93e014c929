import pytest

from benchmarks.serving import serving
from tests.promises.caller import Caller
from tests.promises.faults.rig import CONFIG, TYPO, newcomer
from tests.promises.products import MAPPINGS, products
from tests.proxy.talk import eventually, running_node


@pytest.fixture(scope="session")
def store(cluster, make_index):
    index = make_index(products(), MAPPINGS, {"number_of_shards": 2})
    cluster.indices.put_alias(index=index, name=f"{index}-hasty")
    return index


@pytest.fixture(scope="session")
def engine(upstream, store):
    return Caller(upstream, store)


@pytest.fixture(scope="session")
def state(warm, store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults-state")
    warm(store, folder)
    return folder


@pytest.fixture(scope="session")
def _rig(upstream, state):
    with (
        running_node(upstream) as node,
        serving(node.url, "--no-check", state=state, config=CONFIG) as proxy,
    ):
        yield node, proxy.url


@pytest.fixture
def node(_rig, store):
    """It is healthy, and the proxy has ended any pause that an earlier test caused."""
    node, url = _rig
    node.reset()
    eventually(lambda: newcomer(url, store).send(TYPO).total)
    node.reset()
    return node


@pytest.fixture
def url(_rig, node):
    """Of the proxy in front of `node`."""
    return _rig[1]
