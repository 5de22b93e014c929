"""What both shared stores promise. Each test opens two, as two workers would."""

import asyncio

import pytest

from qd_middleware.cache.factory import open_store
from qd_middleware.config.cache import CacheSettings

KEY, OTHER = b"k" * 16, b"o" * 16


@pytest.fixture(params=["folder", "redis-server", "valkey-server"])
async def stores(request, tmp_path):
    url = request.param != "folder" and request.getfixturevalue("start_server")(request.param).url
    settings = CacheSettings(url=url or None, timeout_ms=5000)
    async with open_store(settings, tmp_path) as one, open_store(settings, tmp_path) as other:
        yield one, other


async def test_vectors_are_shared(stores):
    await stores[0].keep_vectors({KEY: b"\x00\xff"})
    assert await stores[1].vectors([OTHER, KEY]) == [None, b"\x00\xff"]


async def test_no_keys_give_no_vectors(stores):
    await stores[0].keep_vectors({})
    assert await stores[0].vectors([]) == []


async def test_the_first_writer_of_a_decision_wins(stores):
    assert await stores[0].keep_decision(KEY, b"first", 60) == b"first"
    assert await stores[1].keep_decision(KEY, b"second", 60) == b"first"
    assert await stores[1].decision(KEY) == b"first"


async def test_a_decision_can_be_replaced(stores):
    await stores[0].keep_decision(KEY, b"first", 60)
    await stores[1].keep_decision(KEY, b"second", 60, replace=True)
    assert await stores[0].decision(KEY) == b"second"


async def test_a_decision_expires_and_makes_way(stores):
    await stores[0].keep_decision(KEY, b"first", 0.02)
    await asyncio.sleep(0.05)
    assert await stores[1].decision(KEY) is None
    assert await stores[1].keep_decision(KEY, b"second", 60) == b"second"


async def test_a_decision_is_not_a_vector(stores):
    await stores[0].keep_decision(KEY, b"decision", 60)
    assert await stores[0].vectors([KEY]) == [None]
