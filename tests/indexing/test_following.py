"""`qd warm --follow`, one pass at a time."""

import asyncio
import subprocess
import sys

import pytest
from opensearchpy import helpers

from qd_middleware.config.settings import Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.indexing.warming import follow_index
from qd_middleware.snapshot.snapshot import Snapshot
from qd_middleware.util.processes import tethered
from tests.proxy.talk import Exchange, running_node

DOCS = {str(n): {"text": f"how to fix a tap in {n} steps"} for n in range(60)}


class Follower:
    def __init__(self, upstream, state, index):
        settings = Settings(str(state), upstream=UpstreamSettings((upstream,)))
        self.folder = Profiles(settings).snapshot_folder(index)
        self.vocabulary = lambda: Profiles(settings).of(index).vocabulary
        self.passes = follow_index(settings, index, seconds=0.01)

    async def read(self):
        """How many documents the next pass that reads any reads."""
        async with asyncio.timeout(120):
            return (await anext(self.passes)).documents

    def holds(self, index, id, text):
        return Snapshot.open(self.folder).find(index, id, text) is not None


@pytest.fixture
def index(make_index):
    return make_index(DOCS, settings={"number_of_shards": 3})


@pytest.fixture
async def follow(upstream, tmp_path):
    started = []

    def start(index, url=upstream):
        started.append(Follower(url, tmp_path, index))
        return started[-1]

    yield start
    for follower in started:
        await follower.passes.aclose()


async def test_a_pass_adds_only_changed_text(follow, index, cluster):
    follower = follow(index)
    assert await follower.read() == 60
    cluster.update(index=index, id="3", body={"doc": {"price": 5}})
    cluster.index(index=index, id="7", body={"text": "a new way to fix a tap"})
    cluster.index(index=index, id="new", body={"text": "how to hang a door"}, refresh=True)
    cluster.indices.refresh(index=index)
    assert await follower.read() == 2
    assert follower.holds(index, "7", "a new way to fix a tap")
    assert follower.holds(index, "new", "how to hang a door")
    assert follower.holds(index, "3", DOCS["3"]["text"])
    assert not follower.holds(index, "7", DOCS["7"]["text"])


async def test_a_new_documents_words_reach_the_vocabulary(follow, index, cluster):
    follower = follow(index)
    await follower.read()
    assert not follower.vocabulary().documents("door")
    cluster.index(index=index, id="new", body={"text": "how to hang a door"}, refresh=True)
    await follower.read()
    idling = asyncio.create_task(follower.read())
    async with asyncio.timeout(120):
        while not follower.vocabulary().documents("door"):
            await asyncio.sleep(0.05)
    idling.cancel()
    await asyncio.wait([idling])
    assert follower.vocabulary().paired("hang", "door") == 1


async def test_a_restart_goes_on_from_the_snapshot(follow, index, cluster):
    first = follow(index)
    await first.read()
    await first.passes.aclose()
    cluster.index(index=index, id="new", body={"text": "how to hang a door"}, refresh=True)
    second = follow(index)
    assert (await second.read(), second.vocabulary().documents("door")) == (1, 1)


async def test_many_small_changes_are_merged_and_the_last_text_stands(follow, index, cluster):
    follower = follow(index)
    await follower.read()
    texts = [f"a door with {n} hinges" for n in range(9)] + [DOCS["7"]["text"]]
    for text in texts:
        cluster.index(index=index, id="7", body={"text": text}, refresh=True)
        await follower.read()
        assert [each for each in texts if follower.holds(index, "7", each)] == [text]
    assert len(Snapshot.open(follower.folder).segments) < 8


async def test_many_deletions_bring_a_new_snapshot(follow, index, cluster):
    follower = follow(index)
    await follower.read()
    deletions = [{"_op_type": "delete", "_id": str(n)} for n in range(20)]
    helpers.bulk(cluster, deletions, index=index, refresh=True)
    assert await follower.read() == 40
    assert not follower.holds(index, "0", DOCS["0"]["text"])


async def test_an_alias_is_followed_to_its_new_index(follow, index, make_index, cluster):
    alias, other = f"{index}-alias", make_index({id: {"text": f"oak door {id}"} for id in DOCS})
    cluster.indices.put_alias(index=index, name=alias)
    follower = follow(alias)
    await follower.read()
    actions = [
        {"remove": {"index": index, "alias": alias}},
        {"add": {"index": other, "alias": alias}},
    ]
    cluster.indices.update_aliases(body={"actions": actions})
    assert await follower.read() == 60
    assert follower.holds(other, "7", "oak door 7")


async def test_an_index_that_was_made_again_is_read_again(follow, index, cluster):
    follower = follow(index)
    await follower.read()
    cluster.indices.delete(index=index)
    cluster.indices.create(index=index, body={"settings": {"number_of_shards": 3}})
    others = [{"_id": str(n), "text": f"oak door {n}"} for n in range(61)]
    helpers.bulk(cluster, others, index=index, refresh=True)
    assert await follower.read() == 61


async def test_a_damaged_snapshot_is_built_again(follow, index):
    follower = follow(index)
    await follower.read()
    (follower.folder / "manifest.json").write_text("{")
    assert await follower.read() == 60


async def test_it_outlasts_a_fault_of_the_cluster(follow, index, cluster, upstream, caplog):
    def fail_once(exchange):
        node.behave = Exchange.forward
        exchange.read()
        exchange.fail()

    with running_node(upstream) as node:
        follower = follow(index, node.url)
        await follower.read()
        node.behave = fail_once
        cluster.index(index=index, id="new", body={"text": "how to hang a door"}, refresh=True)
        assert await follower.read() == 1
    assert "The cluster answered 500" in caplog.text


def test_the_command_reports_each_change(index, cluster, upstream, tmp_path):
    options = ["--index", index, "--upstream", upstream, "--state", str(tmp_path), "--follow"]
    command = [sys.executable, "-m", "qd_middleware", "warm", *options]
    with tethered(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().endswith(b": 60.\n")
        cluster.index(index=index, id="new", body={"text": "how to hang a door"}, refresh=True)
        assert process.stdout.readline().endswith(b": 1.\n")
