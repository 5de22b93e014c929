"""Shadow mode, the A/B split and the decision log."""

import asyncio
import gzip
import json
import os
import threading

import pytest

from qd_middleware.config.settings import read_settings
from qd_middleware.http.messages import Request
from qd_middleware.proxy import decision_log
from qd_middleware.util.errors import QdError


def hits(reply):
    return json.loads(reply.body)["hits"]["hits"]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


async def test_shadow_mode_logs_a_rescue_and_changes_no_reply(live_pipeline, search, tmp_path):
    async with live_pipeline(shadow=True, log=str(tmp_path / "log")) as live:
        reply, headers = await live.answer(search())
    assert hits(reply) == []
    assert dict(headers) == {"X-QD-Route": "pass", "X-QD-Arm": "shadow"}
    [entry] = lines(tmp_path / "log")
    assert (entry["arm"], entry["route"][0], entry["query"]) == ("shadow", "spelling", "earthquake")


async def test_shadow_mode_does_not_wait_for_its_decisions(live_pipeline, search):
    async with live_pipeline(shadow=True) as live:
        released = asyncio.Event()

        async def stuck(request, reply):
            await released.wait()
            return []

        live.pipeline.shadow = stuck
        statuses = {(await live.answer(search()))[0].status for _ in range(40)}
        released.set()
    assert statuses == {200}
    assert live.activity.counts["dropped", "shadow"] == 8


async def arms(live_pipeline, search, **options):
    async with live_pipeline(split_header="X-User", **options) as live:
        answers = [await live.answer(search("xq", x_user=str(user))) for user in range(40)]
    return [dict(headers)["X-QD-Arm"] for _, headers in answers]


async def test_a_user_keeps_their_arm_as_the_test_grows(live_pipeline, search):
    few, many = [await arms(live_pipeline, search, split_share=share) for share in (0.25, 0.75)]
    assert 4 < few.count("treatment") < 16 < 24 < many.count("treatment") < 36
    assert ("treatment", "control") not in zip(few, many, strict=True)


async def test_a_new_salt_reassigns_the_arms(live_pipeline, search):
    assert await arms(live_pipeline, search) != await arms(live_pipeline, search, split_salt="b")


@pytest.mark.parametrize(
    ("share", "headers", "arm", "rescued"),
    [
        (1, {"x_user": "ann"}, "treatment", True),
        (0, {"x_user": "ann"}, "control", False),
        (1, {}, "unassigned", False),
        (0, {"x_user": "ann", "x_qd_mode": "always"}, "override", True),
    ],
)
async def test_the_arm_sets_the_mode_and_is_in_the_reply(
    live_pipeline, search, tmp_path, share, headers, arm, rescued
):
    log = tmp_path / "log"
    async with live_pipeline(split_header="X-User", split_share=share, log=str(log)) as live:
        reply, added = await live.answer(search(**headers))
    assert bool(hits(reply)) == rescued
    assert dict(added)["X-QD-Arm"] == lines(log)[0]["arm"] == arm


def test_shadow_mode_cannot_be_split(tmp_path):
    (tmp_path / "qd.toml").write_text('[live]\nshadow = true\nsplit_header = "X-User"')
    with pytest.raises(QdError, match="Choose one"):
        read_settings(tmp_path / "qd.toml")


async def test_the_log_holds_no_credentials(live_pipeline, search, tmp_path):
    log = tmp_path / "log"
    request = search(params="?size=3&api_key=secret", authorization="Basic secret", cookie="secret")
    async with live_pipeline(log=str(log), split_header="Cookie") as live:
        await live.answer(request)
    assert "secret" not in log.read_text()
    assert lines(log)[0]["params"] == "size=3"
    assert log.stat().st_mode & 0o077 == 0


async def test_bodies_can_be_left_out_of_the_log(live_pipeline, search, tmp_path):
    async with live_pipeline(log=str(tmp_path / "log"), log_bodies=False) as live:
        await live.answer(search())
    [entry] = lines(tmp_path / "log")
    assert entry["text"] == "earthqauke"
    assert "body" not in entry


async def test_each_search_of_a_compressed_batch_has_a_line(
    live_pipeline, search, sample_index, tmp_path
):
    bodies = [search("sourdough").body, search("coffee").body]
    headers = (("Content-Type", "application/x-ndjson"), ("Content-Encoding", "gzip"))
    batch = gzip.compress(b"".join(b"{}\n%s\n" % body for body in bodies))
    async with live_pipeline(log=str(tmp_path / "log")) as live:
        await live.answer(Request("POST", f"/{sample_index}/_msearch", headers, batch))
    assert [entry["body"].encode() for entry in lines(tmp_path / "log")] == bodies


async def test_searches_on_other_indices_are_not_recorded(
    live_pipeline, search, make_index, tmp_path
):
    other = make_index({"1": {"text": "sun"}})
    headers = (("Content-Type", "application/x-ndjson"),)
    async with live_pipeline(log=str(tmp_path / "log")) as live:
        batch = b"{}\n%s\n" % search().body
        await live.answer(Request("POST", f"/{other}/_msearch", headers, batch))
    assert lines(tmp_path / "log") == []
    assert list(live.activity.counts) == [("requests", "inspected", 200)]


async def test_a_header_that_is_not_utf8_loses_no_line(live_pipeline, search, tmp_path):
    async with live_pipeline(log=str(tmp_path / "log")) as live:
        answer = await live.pipeline.answer(search())
        live.pipeline.answer = lambda *_: asyncio.sleep(0, answer)
        await live.answer(search(x_opaque_id="caf\udce9"))
    assert lines(tmp_path / "log")[0]["id"] == "caf?"


async def test_the_log_can_be_rotated(live_pipeline, search, tmp_path):
    async with live_pipeline(log=str(tmp_path / "log")) as live:
        (tmp_path / "log").rename(tmp_path / "log.1")
        await live.answer(search())
    assert len(lines(tmp_path / "log")) == 1


async def test_a_full_disk_costs_whole_lines_and_no_search(
    live_pipeline, search, tmp_path, monkeypatch
):
    log = tmp_path / "log"
    log.write_text('{"qd_log": 1}\n')
    write = os.write

    def fill_up(descriptor, content):
        if not os.path.sameopenfile(descriptor, kept.fileno()):
            return write(descriptor, content)
        write(descriptor, content[:10])
        raise OSError(28, "No space left on device")

    with log.open() as kept:
        async with live_pipeline(log=str(log)) as live:
            monkeypatch.setattr(os, "write", fill_up)
            reply, _ = await live.answer(search())
        monkeypatch.undo()
    assert reply.status == 200
    assert lines(log) == [{"qd_log": 1}]
    assert live.activity.counts["dropped", "log"] == 1


async def test_a_stuck_disk_delays_no_search_and_fills_no_memory(
    live_pipeline, search, tmp_path, monkeypatch
):
    released = threading.Event()
    async with live_pipeline(log=str(tmp_path / "log")) as live:
        monkeypatch.setattr(decision_log, "_append", lambda *_: released.wait(30))
        monkeypatch.setattr(decision_log, "_MAX_QUEUED_BYTES", 0)
        statuses = {(await live.answer(search()))[0].status for _ in range(10)}
        released.set()
    assert statuses == {200}
    assert live.activity.counts["dropped", "log"] >= 8


async def test_a_log_that_cannot_be_opened_stops_the_start(live_pipeline, tmp_path):
    with pytest.raises(QdError, match="Cannot write the decision log"):
        async with live_pipeline(log=str(tmp_path)):
            pass
