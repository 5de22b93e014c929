"""A walk through the pages gives each hit once, whatever happens between them."""

import uuid

import pytest

from tests.promises.caller import Caller
from tests.promises.faults.rig import (
    ALWAYS,
    DEADLINE,
    HARD,
    faulty,
    is_rewritten,
    is_side,
    newcomer,
)
from tests.promises.products import MAPPINGS, products
from tests.proxy.talk import Exchange, eventually

SIZE = 10


class BehindCdn(Caller):
    """Each of its requests gets a header with a new value."""

    def attempt(self, *args, headers=(), **options):
        return super().attempt(*args, headers=(*headers, ("CF-Ray", uuid.uuid4().hex)), **options)


def behind_cdn(caller):
    return BehindCdn(caller.url, caller.index, caller.headers)


@pytest.fixture(scope="module")
def every_hit(engine):
    return sorted(engine.send(HARD | {"size": 128}).ids)


@pytest.fixture(scope="module")
def rescued_page(engine):
    """A first page with other hits than the cluster's, so that mixing the two would show."""

    def first_page(caller):
        reply = caller.send(HARD)
        return reply.ids if set(reply.ids) != set(engine.send(HARD).ids) else None

    return first_page


def rest(caller, start=SIZE):
    return caller.walk(HARD, 4 * SIZE, start)


@pytest.mark.parametrize("chosen", [is_side, is_rewritten])
def test_a_fault_on_another_first_page_does_not_disturb_a_walk(
    node, url, store, rescued_page, every_hit, chosen
):
    me = newcomer(url, store, ALWAYS)
    first = rescued_page(me)
    with faulty(node, Exchange.fail, chosen):
        me.send(HARD)
        behind_cdn(me).send(HARD)
    assert sorted(first + rest(me)) == every_hit


@pytest.mark.parametrize("through", [lambda caller: caller, behind_cdn], ids=["plain", "cdn"])
def test_a_later_page_survives_one_500(node, url, store, rescued_page, every_hit, through):
    me = through(newcomer(url, store, ALWAYS))
    first = rescued_page(me)
    with faulty(node, Exchange.fail, times=1) as struck:
        second = me.send(HARD | {"from": SIZE}).ids
    assert struck
    assert sorted(first + second + rest(me, 2 * SIZE)) == every_hit


def test_a_later_page_waits_out_the_pause_after_anothers_429(
    node, url, store, rescued_page, every_hit
):
    me = behind_cdn(newcomer(url, store, ALWAYS))
    first = rescued_page(me)
    with faulty(node, lambda exchange: exchange.fail(429), is_side, times=1) as struck:
        newcomer(url, store, ALWAYS).send(HARD)
    assert struck
    assert sorted(first + rest(me)) == every_hit


def test_warming_again_does_not_disturb_a_walk(
    node, url, store, state, qd, upstream, rescued_page, every_hit
):
    me = newcomer(url, store, ALWAYS)
    first = rescued_page(me)
    qd("warm", "--index", store, "--upstream", upstream, "--state", state, check=True)
    with faulty(node, Exchange.fail, is_side):
        me.send(HARD)
    assert sorted(first + rest(me)) == every_hit


def test_slow_later_pages_follow_the_first_though_a_header_changes(
    node, url, store, rescued_page, every_hit
):
    me = behind_cdn(newcomer(url, f"{store}-hasty", ALWAYS))
    first = eventually(lambda: rescued_page(me))

    def slowly(exchange):
        if exchange.outwaits(2 * DEADLINE):
            exchange.forward()

    with faulty(node, slowly, is_side, times=1):
        later = rest(me)
    assert sorted(first + later) == every_hit


@pytest.mark.parametrize("through", [lambda caller: caller, behind_cdn], ids=["plain", "cdn"])
def test_later_pages_follow_a_first_page_that_fell_back(node, url, store, every_hit, through):
    me = through(newcomer(url, store, ALWAYS))
    with faulty(node, Exchange.fail, lambda seen: is_side(seen) or is_rewritten(seen)):
        first = me.send(HARD)
    assert first.route == "pass"
    assert sorted(first.ids + rest(me)) == every_hit


@pytest.mark.parametrize("through", [lambda caller: caller, behind_cdn], ids=["plain", "cdn"])
def test_a_walk_keeps_its_order_across_an_alias_swap(url, cluster, make_index, through):
    old, new = make_index(products(), MAPPINGS), make_index(products(), MAPPINGS)
    alias = f"{old}-current"
    cluster.indices.put_alias(index=old, name=alias)
    me = through(newcomer(url, alias, ALWAYS))
    whole = me.send(HARD | {"size": 128})
    swap = [{"remove": {"index": old, "alias": alias}}, {"add": {"index": new, "alias": alias}}]
    cluster.indices.update_aliases(body={"actions": swap})
    second = me.send(HARD | {"from": SIZE})
    assert "semantic" in second.route
    assert second.ids + rest(me, 2 * SIZE) == whole.ids[SIZE:]
