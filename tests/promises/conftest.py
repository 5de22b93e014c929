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
    return lambda *args: serving(upstream, *args, config=config)


@pytest.fixture(scope="session")
def proxied(start_proxy, shop):
    with start_proxy("--workers", 2) as proxy:
        yield Caller(proxy.url, shop)
