"""The rows that time rescues beside an earlier commit's, in one run."""

import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from statistics import median

from benchmarks.overhead.release import serving_commit
from benchmarks.overhead.rig import Caller, Line, Rig, Timed
from qd_middleware.http.messages import header

_EASY = 0.1
"""A difficulty below which every release takes the early exit."""


async def beside(rig: Rig) -> AsyncIterator[Line]:
    """The earlier proxy has its own shipped model, and the same vectors."""
    if not rig.beside:
        return
    with tempfile.TemporaryDirectory() as folder, rig.relay() as relaying:
        left_out = shutil.ignore_patterns("decisions*", "indices")
        state = shutil.copytree(rig.state, Path(folder, "state"), ignore=left_out)
        options = ("--index", ",".join(rig.collections), "--state", state)
        with serving_commit(rig.beside, rig.upstream, *options) as earlier:
            async with (
                rig.calling() as now,
                Caller(earlier.url) as then,
                Caller(relaying.url) as relay,
            ):
                timed: dict[Caller, list[Timed]] = {now: [], then: [], relay: []}
                for n, query in enumerate(rig.queries):
                    await relay.send(query.request())  # So that all three find the engine warm.
                    callers = [*timed]
                    for caller in callers[n % 3 :] + callers[: n % 3]:
                        timed[caller].append(await caller.timed(query.request()))

    def added(caller: Caller, chosen: list[bool]) -> float:
        rows = zip(timed[caller], timed[relay], chosen, strict=True)
        return median(ours.ms - theirs.ms for ours, theirs, wanted in rows if wanted)

    def is_easy(each: Timed) -> bool:
        difficulty = header(each.reply.headers, "x-qd-difficulty") or 1
        return not each.rescued and float(difficulty) < _EASY

    # Each row compares the same queries: those that both proxies treat that way.
    for path, is_such, limit in (
        ("Rescued", lambda each: each.rescued, 0.35),
        ("Easy", is_easy, 1),
    ):
        chosen = [is_such(a) and is_such(b) for a, b in zip(timed[now], timed[then], strict=True)]
        ours, theirs = added(now, chosen), added(then, chosen)
        figures = f"+{ours:.2f} ms", f"{rig.beside} +{theirs:.2f} ms", f"{ours / theirs:.2f}"
        path = f"{path} in this and an earlier commit, {sum(chosen)} queries"
        yield Line(path, *figures, f"{limit}", ours / theirs <= limit)
