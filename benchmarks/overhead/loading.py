"""The rows about a proxy that has too much to do."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import cycle
from statistics import fmean

import numpy as np

from benchmarks.overhead.rig import Caller, Line, Query, Rig, Timed, watching_memory
from benchmarks.overhead.searching import pairs
from qd_middleware.util.errors import ClusterUnreachable

# These rows need more searches than there are queries, so decisions are forgotten at once.
_FORGETFUL = "[cache]\ndecision_seconds = 0.001"
_EASY_SEARCHES = 1500
_CALLERS = (1, 4)


async def _keep_searching(proxy: Caller, queries: Iterator[Query], done: list[Timed]) -> None:
    for query in queries:
        done.append(await proxy.timed(query.request()))


async def _p99(callers: Sequence[Caller], queries: Sequence[Query]) -> list[float]:
    """For each caller. They take turns, so that all meet the same load."""
    spent = np.zeros((len(queries), len(callers)))
    for row, query in enumerate(queries):
        for column, caller in enumerate(callers):
            spent[row, column] = (await caller.timed(query.request())).ms
            await asyncio.sleep(0.002)
    return [*np.percentile(spent, 99, axis=0).tolist()]


async def saturated(rig: Rig) -> AsyncIterator[Line]:
    """One caller's cold rescues are enough to keep the embedder busy all the time."""
    async with rig.calling() as proxy:
        found = await pairs(rig, proxy, rig.queries[:400])
    easy = [pair.query for pair in found if pair.clearly_easy]
    easy *= 1 + min(_EASY_SEARCHES, 2 * len(rig.queries)) // len(easy)
    hard = cycle([pair.query for pair in found if pair.inspected.rescued])
    for count in _CALLERS:
        with rig.serve(warm=False, config=_FORGETFUL) as running:
            async with Caller(running.url) as proxy, Caller(rig.upstream) as engine:
                await _p99([proxy], easy[:50])
                calm, direct_calm = await _p99([proxy, engine], easy)
                load = [asyncio.create_task(_keep_searching(proxy, hard, [])) for _ in range(count)]
                loaded, direct = await _p99([proxy, engine], easy)
                for task in load:
                    task.cancel()
                await asyncio.wait(load)
        path = f"Easy queries beside cold rescues, {count} at a time"
        yield Line(path, *_slowed(loaded, calm), "3 times", loaded / calm <= 3)
        yield Line("The same, sent straight to the engine", *_slowed(direct, direct_calm))


def _slowed(loaded: float, calm: float) -> tuple[str, str, str]:
    return f"p99 {loaded:.1f} ms", f"unloaded {calm:.1f} ms", f"{loaded / calm:.1f} times"


async def overload(rig: Rig) -> AsyncIterator[Line]:
    """Find the rate at which it still rescues, then offer twice that, whatever the replies do."""
    queries, seconds = cycle(rig.queries), 5 * rig.seconds

    async def attempt(query: Query) -> Timed | None:
        try:
            timed = await proxy.timed(query.request())
        except ClusterUnreachable:
            return None
        return timed if timed.reply.status == 200 else None

    with rig.serve(config=_FORGETFUL) as running:
        async with Caller(running.url) as proxy:
            calm: list[Timed] = []
            callers = (_keep_searching(proxy, queries, calm) for _ in range(2))
            load = list(map(asyncio.create_task, callers))
            await asyncio.sleep(seconds / 2)
            for task in load:
                task.cancel()
            await asyncio.wait(load)
            rate = 2 * len(calm) / (seconds / 2)

            async with watching_memory(running) as sizes:
                started, attempts = time.monotonic(), []
                for n in range(int(rate * seconds)):
                    await asyncio.sleep(started + n / rate - time.monotonic())
                    attempts.append(asyncio.create_task(attempt(next(queries))))
                outcomes = await asyncio.gather(*attempts)

    answered = [timed for timed in outcomes if timed]
    errors = len(outcomes) - len(answered)
    yield Line(
        f"Twice the load ({rate:.0f}/s)",
        f"{fmean(timed.rescued for timed in answered):.0%} rescued",
        f"at {rate / 2:.0f}/s, {fmean(timed.rescued for timed in calm):.0%}",
        f"{errors} errors",
        "no errors",
        errors == 0,
    )
    # A queue without bound would make the second half slower than the first.
    early, late = (np.percentile(half, 99) for half in np.array_split([t.ms for t in answered], 2))
    figures = f"p99 {late:.0f} ms late", f"{early:.0f} ms early", f"{late / early:.1f} times"
    yield Line("Twice the load, queues", *figures, "bounded", late < min(2 * early, 1000))
    figures = (
        f"{max(sizes):.0f} MB",
        f"before {sizes[0]:.0f} MB",
        f"{max(sizes) - sizes[0]:+.0f} MB",
    )
    yield Line("Twice the load, memory", *figures, "under 400 MB", max(sizes) < 400)
