"""A fault costs one request its rescue. It is not remembered, and it does not renew itself."""

import itertools

import pytest

from benchmarks.serving import serving
from tests.promises.faults.rig import (
    ALWAYS,
    CONFIG,
    HARD,
    TYPO,
    faulty,
    is_rewritten,
    is_side,
    newcomer,
    search,
)
from tests.promises.products import COLOURS, MAPPINGS, all_words, products
from tests.proxy.talk import Exchange, eventually


def test_a_typo_is_corrected_after_one_slow_side_search(node, url, store):
    me = newcomer(url, f"{store}-hasty")
    with faulty(node, Exchange.stall, is_side):
        late = me.send(TYPO)
    assert (late.total, late.reason) == (0, "deadline")
    # A busy machine may miss this short deadline by itself, so it gets a few tries.
    assert any(me.send(TYPO).total == 8 for _ in range(5))


@pytest.mark.parametrize("fault", [Exchange.fail, Exchange.lose_shard, Exchange.hang_up])
@pytest.mark.parametrize("chosen", [is_side, is_rewritten])
def test_a_failed_rescue_gives_the_original_result_once(node, url, store, chosen, fault):
    me = newcomer(url, store)
    with faulty(node, fault, chosen):
        failed = me.send(TYPO)
    assert (failed.route, failed.total, failed.json["_shards"]["failed"]) == ("pass", 0, 0)
    assert me.send(TYPO).total == 8


def test_a_failed_rescue_does_not_replace_a_good_one(node, url, store):
    me = newcomer(url, store)
    assert me.send(TYPO).total == 8
    with faulty(node, Exchange.lose_shard, is_rewritten):
        assert me.send(TYPO).total == 0
    assert me.send(TYPO).total == 8


def test_searches_that_were_given_up_in_a_batch_are_rescued_alone(node, url, store):
    typos = ["gardn hose", "ofice chair", "wool blankit", "cofee grinder"]
    typos += ["rain jaket", "lether wallet", "campng tent", "pictur frame"]
    texts = map(" ".join, itertools.product(COLOURS, typos))
    bodies = [search(all_words(text), sort=["sku"]) for text in texts]
    me = newcomer(url, f"{store}-hasty")
    with faulty(node, Exchange.stall, is_side):
        items = me.batch(bodies).json["responses"]
    assert [item["hits"]["total"]["value"] for item in items] == [0] * 64
    for body in bodies:
        assert any(me.send(body).total == 1 for _ in range(5)), body


@pytest.fixture(scope="module")
def forgetful(_rig, state):
    """The URL of a proxy that keeps a decision for a second."""
    config = f"{CONFIG}[cache]\ndecision_seconds = 1"
    with serving(_rig[0].url, "--no-check", state=state, config=config) as proxy:
        yield proxy.url


def test_asking_for_later_pages_does_not_keep_a_fallback_alive(node, forgetful, store):
    me = newcomer(forgetful, store)
    with faulty(node, Exchange.fail, is_side):
        assert me.send(TYPO | {"size": 4}).total == 0
    assert eventually(lambda: me.send(TYPO | {"from": 4, "size": 4}).total, 10) == 8


def test_asking_for_later_pages_does_not_keep_an_order_alive(node, forgetful, cluster, make_index):
    index = make_index(products(), MAPPINGS)
    me = newcomer(forgetful, index, ALWAYS)
    first = me.send(HARD)
    assert "semantic" in first.route
    best = first.ids[0]
    other_subject = {"title": "Tax return software", "body": "Files a tax return for companies."}
    cluster.index(index=index, id=best, body=other_subject, refresh=True)

    def has_left_the_top():
        me.send(HARD | {"from": 10})
        return best not in me.send(HARD).ids

    assert eventually(has_left_the_top, 10)
