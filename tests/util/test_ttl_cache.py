import tracemalloc

from qd_middleware.cluster.layout import Layout
from qd_middleware.dsl.syntax import Syntax, wording
from qd_middleware.util.ttl_cache import TTLCache


def test_the_least_recently_used_entries_make_way_for_bytes():
    cache = TTLCache(1000, megabytes=1)
    for n in range(10):
        cache.put(n, (0.0, bytes(300_000)))
        cache.get(0)
    assert [n for n in range(10) if cache.get(n)] == [0, 8, 9]


def test_replacing_an_entry_frees_its_bytes():
    cache = TTLCache(1000, megabytes=1)
    cache.put("kept", b"x")
    for _ in range(10):
        cache.put("replaced", bytes(300_000))
    assert cache.get("kept") == b"x"


def test_an_entry_too_large_to_keep_evicts_no_other_and_leaves_no_stale_value():
    cache = TTLCache(1000, megabytes=1)
    cache.put("kept", b"x")
    cache.put("grown", b"old")
    cache.put("grown", bytes(2**21))
    assert (cache.get("kept"), cache.get("grown")) == (b"x", None)


def test_a_structs_fields_are_weighed():
    cache = TTLCache(1000, megabytes=1)
    for n in range(2):
        cache.put(n, Layout(2, ("x" * 600_000,)))
    assert [cache.get(n) is not None for n in range(2)] == [False, True]


def test_long_texts_do_not_pile_up():
    tracemalloc.start()
    try:
        for n in range(60):
            wording(f"{n} " + "ab " * 1300, Syntax.PLAIN)
        assert tracemalloc.get_traced_memory()[0] < 4 * 2**20
    finally:
        tracemalloc.stop()
