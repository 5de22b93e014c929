"""The thing asked for outranks its accessories, whose shorter titles score higher."""

import pytest

from tests.promises.caller import Caller
from tests.promises.safety.indices import INDICES


@pytest.fixture(scope="module")
def household(make_index, warm, state):
    warm(name := make_index(*INDICES["household"]), state)
    return name


def titles(url, index, text):
    query = {"match": {"title": {"query": text, "operator": "and"}}}
    return Caller(url, index).send({"query": query}).ids


def test_a_product_comes_before_its_accessories(upstream, household, rig):
    assert titles(upstream, household, "water heater")[0].startswith("Water heater ")
    found = titles(rig[1], household, "water heater")
    assert (len(found), found[0].endswith("water heater")) == (7, True)


def test_an_accessory_that_is_asked_for_comes_first(household, rig):
    assert titles(rig[1], household, "heater straps") == ["Water heater straps"]
