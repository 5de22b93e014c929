import pytest

from benchmarks.serving import serving
from tests.promises.caller import Caller
from tests.promises.shop import MAPPINGS, catalogue


@pytest.fixture(scope="session")
def shop(make_index):
    return make_index(dict(catalogue()), MAPPINGS, {"number_of_shards": 2})


@pytest.fixture(scope="session")
def direct(upstream, shop):
    return Caller(upstream, shop)


@pytest.fixture(scope="session")
def start_proxy(upstream):
    """The deadline is long, so that a busy machine changes no outcome."""
    config = '[index."qd-test-*"]\ndeadline_ms = 60000\nprotected_words = ["Heatr", "garage"]\n'
    return lambda *args, state=None: serving(upstream, *args, state=state, config=config)


@pytest.fixture(scope="session")
def proxied(start_proxy, shop, qd, upstream, tmp_path_factory):
    """It is warm, or predictions would move as the cache fills."""
    state = tmp_path_factory.mktemp("shop-state")
    qd("warm", "--index", shop, "--upstream", upstream, "--state", state, check=True)
    with start_proxy("--workers", 2, state=state) as proxy:
        yield Caller(proxy.url, shop)
