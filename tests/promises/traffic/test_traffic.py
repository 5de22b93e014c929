"""All seven promises hold under random traffic, faults and reindexing, through two workers.

QD_TEST_STEPS sets the length of the run, and QD_TEST_SEED its seed. `pytest -s` shows the tally.
"""

import os
import random
from contextlib import ExitStack

import psutil
import pytest

from benchmarks.serving import serving
from tests.promises.traffic.gateway import DEADLINE, Gateway
from tests.promises.traffic.shop import Shop
from tests.promises.traffic.traffic import Traffic
from tests.promises.traffic.world import MAPPINGS
from tests.proxy.talk import connect, encode, eventually, read_reply, running_node

STEPS = int(os.environ.get("QD_TEST_STEPS", 600))
SEED = int(os.environ.get("QD_TEST_SEED", 1))
STEPS_BETWEEN_SWAPS = 200
EXERCISED = (
    *("route: pass", "route: spelling", "route: relaxation", "route: semantic"),
    *("rescued pages by from", "rescued pages by search_after", "walks to the end"),
    "pages after a first page with a fault",
    *("facet clicks", "batches", "counts", "first pages seen before"),
    *("fault: 500", "fault: lost shard", "fault: 429", "fault: stall"),
)


def connection_to_each_worker(proxy, stack):
    """The workers share a port, so connect until each has accepted a connection."""
    workers, links = psutil.Process(proxy.process.pid).children(), {}

    def connect_once():
        link = stack.enter_context(connect(proxy.url))
        link.sendall(encode("GET", "/"))
        read_reply(link)
        for worker in workers:
            if any(each.raddr == link.getsockname() for each in worker.net_connections()):
                links[worker] = link
        return len(links) == 2

    eventually(connect_once)
    return list(links.values())


@pytest.fixture
def traffic(upstream, cluster, index_name, make_index, warm, tmp_path):
    gateway = Gateway(f"{index_name()}-shop")
    shop = Shop(cluster, gateway, lambda docs: make_index(docs, MAPPINGS, {"number_of_shards": 2}))
    warm(gateway.alias, tmp_path)
    config = f'[index."{gateway.alias}"]\ndeadline_ms = {DEADLINE * 1000}'
    with ExitStack() as stack:
        node = stack.enter_context(running_node(upstream))
        proxy = stack.enter_context(
            serving(node.url, "--workers", 2, state=tmp_path, config=config)
        )
        workers = connection_to_each_worker(proxy, stack)
        node.behave = gateway
        yield Traffic(random.Random(SEED), workers, gateway, shop)


def test_the_promises_hold_under_random_traffic(traffic):
    broken = []
    for step in range(1, STEPS + 1):
        if step % STEPS_BETWEEN_SWAPS == 0:
            traffic.shop.swap()
        try:
            traffic.step()
        except AssertionError as error:
            broken.append(f"Step {step}, promise {error}\n{traffic.report()}")

    tally = traffic.tally
    print(*(f"{count:7,} {name}" for name, count in sorted(tally.items())), sep="\n")
    if broken:
        pytest.fail("\n\n".join([f"{len(broken)} steps broke a promise.", *broken]), pytrace=False)
    assert [name for name in EXERCISED if tally[name] <= STEPS // 1000] == []
    exempt = sum(count for name, count in tally.items() if name.startswith("exempt"))
    assert exempt < tally["requests"] / 5
