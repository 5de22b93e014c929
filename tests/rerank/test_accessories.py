"""The thing asked for outranks its accessories, whose shorter titles score higher."""

import pytest

from qd_middleware import Middleware
from tests.promises.safety.indices import INDICES


@pytest.fixture(scope="module")
def titles(qd, upstream, make_index, tmp_path_factory):
    index, state = make_index(*INDICES["household"]), tmp_path_factory.mktemp("household")
    qd("warm", "--index", index, "--upstream", upstream, "--state", state, check=True)
    with Middleware(upstream, index, state=state) as middleware:

        def search(text, mode=None):
            result = middleware.search({"query": {"match": {"title": text}}}, mode=mode)
            return [hit["_id"] for hit in result.response["hits"]["hits"]]

        yield search


def test_a_product_comes_before_its_accessories(titles):
    assert titles("water heater", "off")[0].startswith("Water heater ")
    assert titles("water heater")[0].endswith("water heater")


def test_an_accessory_that_is_asked_for_comes_first(titles):
    assert titles("water heater straps")[0] == "Water heater straps"
