import errno
import fcntl
import math
import os
import random
import shutil
import subprocess
import sys
import time

import pytest

from qd_middleware.cache.embedded import DECISIONS, VECTORS
from qd_middleware.cache.factory import open_shared, open_store
from qd_middleware.cache.lmdb_table import LmdbTable
from qd_middleware.cache.store import CacheFault
from qd_middleware.config.cache import CacheSettings

KEYS = [random.Random(number).randbytes(16) for number in range(10_000)]
KEY = KEYS[0]


async def fill(state, keys, settings=None):
    async with open_shared(settings or CacheSettings(), state, 1) as store:
        for start in range(0, len(keys), 32):
            await store.keep_vectors({key: key * 24 for key in keys[start : start + 32]})


async def stored(state, keys):
    async with open_shared(CacheSettings(), state, 1) as store:
        return await store.vectors(keys)


def data(state, table=VECTORS):
    return state / table / "data.mdb"


async def test_a_vector_takes_under_600_bytes(tmp_path):
    await fill(tmp_path, KEYS)
    assert data(tmp_path).stat().st_size / len(KEYS) < 600
    assert await stored(tmp_path, KEYS) == [key * 24 for key in KEYS]


async def test_the_oldest_vectors_make_way_at_the_limit(tmp_path):
    await fill(tmp_path, KEYS, CacheSettings(vectors_mb=1))
    found = await stored(tmp_path, KEYS)
    assert all(found[-1900:]) and not any(found[:-2200])
    assert data(tmp_path).stat().st_size < 1.5 * 2**20


async def test_a_command_with_a_smaller_limit_does_not_empty_the_cache(tmp_path):
    await fill(tmp_path, KEYS[:-1])
    await fill(tmp_path, KEYS[-1:], CacheSettings(vectors_mb=1))
    assert (await stored(tmp_path, KEYS)).count(None) <= 10


def test_expired_decisions_give_their_room_back(tmp_path):
    table = LmdbTable(tmp_path / DECISIONS, 2**30)
    for key in KEYS[:2000]:
        table.put({key: bytes(4000)}, time.time() - 1, replace=False)
    table.close()
    assert data(tmp_path, DECISIONS).stat().st_size < 200_000


async def test_only_the_owner_can_read_the_files(tmp_path):
    await fill(tmp_path, [KEY])
    paths = [tmp_path / VECTORS, *(tmp_path / VECTORS).iterdir()]
    assert [path.stat().st_mode & 0o077 for path in paths] == [0, 0, 0]


async def test_closing_one_store_leaves_the_other_open(tmp_path):
    async with open_shared(CacheSettings(), tmp_path, 1) as outer:
        await fill(tmp_path, [KEY])
        assert await outer.vectors([KEY]) == [KEY * 24]


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"not a database" * 1000,
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:8192] + random.Random(0).randbytes(len(whole) - 8192),
    ],
    ids=["overwritten", "cut short", "noise"],
)
async def test_a_damaged_file_reads_as_misses_and_is_replaced(tmp_path, damage, caplog):
    await fill(tmp_path, KEYS[:500])
    data(tmp_path).write_bytes(damage(data(tmp_path).read_bytes()))
    async with open_store(CacheSettings(), tmp_path) as store:
        assert await store.vectors(KEYS[:500]) == [None] * 500
        await store.keep_vectors({KEY: b"new"})
    assert "was damaged" in caplog.text
    assert await stored(tmp_path, [KEY]) == [b"new"]


async def test_a_changed_byte_is_a_miss_not_a_wrong_vector(tmp_path):
    await fill(tmp_path, KEYS[:2])
    data(tmp_path).write_bytes(data(tmp_path).read_bytes().replace(KEY * 25, KEY * 24 + bytes(16)))
    assert await stored(tmp_path, KEYS[:2]) == [None, KEYS[1] * 24]


async def test_an_unusable_folder_leaves_the_process_its_own_memory(tmp_path, caplog):
    (tmp_path / "state").write_text("a file")
    async with open_store(CacheSettings(), tmp_path / "state") as store:
        await store.keep_vectors({KEY: b"vector"})
        await store.keep_decision(KEY, b"first", 60)
        assert await store.keep_decision(KEY, b"second", 60) == b"first"
        assert await store.vectors([KEY]) == [b"vector"]
    assert len(caplog.records) == 1


def test_a_full_disk_loses_no_decision(tmp_path):
    script = """
import asyncio, pathlib, resource, sys
from qd_middleware.cache.factory import open_store
from qd_middleware.config.cache import CacheSettings

async def main():
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
    keys = [bytes([number]) * 16 for number in range(200)]
    async with open_store(CacheSettings(), pathlib.Path(sys.argv[1])) as store:
        for key in keys:
            await store.keep_decision(key, key * 200, 60)
        print(all([await store.decision(key) == key * 200 for key in keys]))

asyncio.run(main())
"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert run.stdout == "True\n"
    assert "Cannot use" in run.stderr


async def test_a_stalled_writer_holds_up_no_search(tmp_path):
    async with open_store(CacheSettings(), tmp_path) as store:
        await store.keep_decision(KEYS[1], b"earlier", 60)
        stalled = os.open(tmp_path / DECISIONS, os.O_RDONLY)
        fcntl.flock(stalled, fcntl.LOCK_EX)
        assert await store.keep_decision(KEY, b"mine", 60) == b"mine"
        assert await store.decision(KEY) == b"mine"
        async with open_shared(CacheSettings(), tmp_path, 0) as bare:
            assert await bare.decision(KEYS[1]) == b"earlier"
            with pytest.raises(CacheFault, match="locked"):
                await bare.keep_decision(KEY, b"mine", 60)
        os.close(stalled)


def test_a_worker_killed_while_writing_blocks_nobody(tmp_path):
    table = LmdbTable(tmp_path / "table", 2**20)
    table.put({KEY: b"before"}, math.inf, replace=True)
    script = """
import math, os, pathlib, sys
from qd_middleware.cache.lmdb_table import LmdbTable

class Fatal(dict):
    def items(self):
        yield b"half", b"written"
        os.kill(os.getpid(), 9)

LmdbTable(pathlib.Path(sys.argv[1]), 2**20).put(Fatal(), math.inf, True)
"""
    assert subprocess.run([sys.executable, "-c", script, table.folder]).returncode == -9
    table.put({KEYS[1]: b"after"}, math.inf, replace=True)
    assert table.get([KEY, b"half", KEYS[1]]) == [b"before", None, b"after"]
    table.close()


async def test_deleting_the_cache_under_a_running_store_starts_a_new_one(tmp_path, monkeypatch):
    monkeypatch.setattr("qd_middleware.cache.lmdb_table._SECONDS_BETWEEN_CHECKS", 0)
    async with open_store(CacheSettings(), tmp_path) as store:
        await store.keep_vectors({KEY: b"old"})
        shutil.rmtree(tmp_path / "cache")
        await store.keep_vectors({KEYS[1]: b"new"})
    assert await stored(tmp_path, KEYS[:2]) == [None, b"new"]


@pytest.mark.parametrize("code", [errno.EROFS, errno.ENOSPC])
async def test_a_folder_that_cannot_be_written_is_still_read(tmp_path, monkeypatch, caplog, code):
    def refuse(path):
        raise OSError(code, os.strerror(code))

    await fill(tmp_path, [KEY])
    monkeypatch.setattr("qd_middleware.cache.lmdb_table._reserve_lock_file", refuse)
    async with open_store(CacheSettings(), tmp_path) as store:
        assert await store.vectors([KEY]) == [KEY * 24]
        assert await store.keep_decision(KEY, b"mine", 60) == b"mine"
    assert os.strerror(code) in caplog.text


async def test_the_lock_file_has_its_disk_space_before_it_is_mapped(tmp_path):
    await fill(tmp_path, [KEY])
    lock = (tmp_path / VECTORS / "lock.mdb").stat()
    assert lock.st_blocks * 512 >= lock.st_size
