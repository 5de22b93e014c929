"""The rows about one search at a time."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np
from msgspec.structs import replace

from benchmarks.overhead.rig import Caller, Line, Query, Rig, Timed, engine_cpu_ms
from qd_middleware.config.settings import EmbedderSettings, IndexSettings
from qd_middleware.embedding.embedder import Embedder
from qd_middleware.evaluation.measures import Scorer

_RERANKED_QUERIES = 25
_COLD_QUERIES = 250
_FACETS = {"aggs": {"years": {"terms": {"field": "year"}}}, "highlight": {"fields": {"text": {}}}}


@dataclass(frozen=True)
class Pair:
    """One query, inspected and relayed."""

    query: Query
    inspected: Timed
    relayed: Timed
    searches: int

    @property
    def added_ms(self) -> float:
        return self.inspected.ms - self.relayed.ms

    @property
    def clearly_easy(self) -> bool:
        return self.searches == 1 and not self.inspected.rescued


async def pairs(
    rig: Rig, proxy: Caller, queries: Sequence[Query], traced: bool = False
) -> list[Pair]:
    """Whichever goes second finds the engine's caches warmer, so they take turns.

    `traced` requests carry an id, so that no two are the same to the byte.
    """
    found = []
    with rig.relay() as relaying:
        async with Caller(relaying.url) as relay, Caller(rig.upstream) as engine:
            for n, query in enumerate(queries):
                request, timings = query.request(), {}
                if traced:
                    request = replace(request, headers=(*request.headers, ("X-Opaque-Id", str(n))))
                before = await rig.searches(engine)
                for caller in (proxy, relay) if n % 2 else (relay, proxy):
                    timings[caller] = await caller.timed(request)
                searches = await rig.searches(engine) - before - 1
                found.append(Pair(query, timings[proxy], timings[relay], searches))
    return found


async def warm_up(rig: Rig) -> None:
    """Let the engine compile its code for searches and side requests before anything is timed."""
    async with rig.calling() as proxy:
        for query in rig.queries:
            await proxy.send(query.request(**_FACETS))


def _latency(path: str, found: Sequence[Pair], limit: float) -> Line:
    ours, theirs = median(p.inspected.ms for p in found), median(p.relayed.ms for p in found)
    searches = fmean(pair.searches for pair in found)
    return Line(
        path,
        f"{ours:.2f} ms",
        f"relayed {theirs:.2f} ms",
        f"{ours / theirs:.2f} times, {searches:.2f} searches",
        f"{limit} times, 1 search",
        ours / theirs <= limit and searches == 1,
    )


def _reranking_ms(found: Sequence[Pair], hits: Sequence[Timed]) -> float:
    """The median time to run a MiniLM-L6 network over 20 query and document pairs, on all cores.

    The ms-marco-MiniLM-L6 cross-encoder has the embedder's architecture, so the embedder's own int8
    weights stand in for it. That flatters the reference, which usually runs in float32.
    """
    network, spent = Embedder(EmbedderSettings()), []
    with ThreadPoolExecutor(os.cpu_count()) as cores:
        for pair, top in zip(found, hits, strict=False):
            texts = [f"{pair.query.text} {hit['_source']['text']}" for hit in top.hits]
            started = time.perf_counter()
            list(cores.map(network.document, texts))
            spent.append((time.perf_counter() - started) * 1000)
    return median(spent)


async def warm(rig: Rig) -> AsyncIterator[Line]:
    async with rig.calling() as proxy, Caller(rig.upstream) as engine:
        first = await pairs(rig, proxy, rig.queries)
        hard = [pair for pair in first if pair.inspected.rescued]
        again = await pairs(rig, proxy, [pair.query for pair in hard])
        traced = await pairs(rig, proxy, [pair.query for pair in hard], traced=True)
        tops = [await engine.timed(p.query.request(size=20)) for p in hard[:_RERANKED_QUERIES]]

    easy = [pair for pair in first if pair.clearly_easy]
    share = len(easy) / len(first)
    figures = f"{len(easy)} queries", f"of {len(first)}", f"{share:.0%}"
    yield Line("Share that is clearly easy", *figures, "25% or more", share >= 0.25)
    yield _latency("Clearly easy query", easy, 1.3)
    yield _latency("Repeated hard query", again, 1.5)
    yield _latency("Repeated hard query, with a new trace id", traced, 1.5)

    added, reference = median(pair.added_ms for pair in hard), _reranking_ms(hard, tops)
    yield Line(
        "Rescued, vectors warm",
        f"+{added:.1f} ms",
        f"cross-encoder +{reference:.0f} ms",
        f"{reference / added:.1f} times faster",
        "25 times; goal +5 ms",
        reference / added >= 25,
    )


def _gain(rig: Rig, found: Sequence[Pair]) -> float:
    """The change in mean nDCG@10."""
    changes = []
    for index, collection in rig.collections.items():
        scorer, own = Scorer(collection.qrels), [p for p in found if p.query.index == index]
        after = scorer.score({p.query.topic: [h["_id"] for h in p.inspected.hits] for p in own})
        before = scorer.score({p.query.topic: [h["_id"] for h in p.relayed.hits] for p in own})
        changes += [after["nDCG@10"][p.query.topic] - before["nDCG@10"][p.query.topic] for p in own]
    return fmean(changes)


async def cold(rig: Rig) -> AsyncIterator[Line]:
    """From an empty cache, on few enough queries that most documents are still new to it."""
    queries, deadline = rig.queries[:_COLD_QUERIES], IndexSettings().deadline_ms
    async with rig.calling(warm=False) as proxy:
        found = await pairs(rig, proxy, queries)
    async with rig.calling() as proxy:
        reference = await pairs(rig, proxy, queries)

    added = [pair.added_ms for pair in found if not pair.clearly_easy]
    within = fmean(ms <= deadline for ms in added)
    slowest = np.percentile(added, 99)
    figures = f"p99 +{slowest:.0f} ms", f"deadline +{deadline:.0f} ms", f"{within:.1%} within"
    yield Line("Rescued, nothing cached", *figures, "99%", within >= 0.99)
    ours, theirs = _gain(rig, found), _gain(rig, reference)
    figures = f"{ours:+.4f} nDCG@10", f"warm {theirs:+.4f}", f"{ours / theirs:.0%}"
    yield Line("Gain with nothing cached", *figures, "50% or more", ours >= theirs / 2 > 0)


async def mix(rig: Rig) -> AsyncIterator[Line]:
    await warm_up(rig)  # After other kinds of search, the engine compiles again, at a cost in CPU.
    async with rig.calling() as proxy, Caller(rig.upstream) as engine:

        async def cost(caller: Caller, spacing: float = 0) -> tuple[float, float, float]:
            """Searches, milliseconds of the engine's CPU, and seconds, for each query."""
            searches, cpu = await rig.searches(engine), await engine_cpu_ms(engine)
            started = time.monotonic()
            for n, query in enumerate(rig.queries):
                if spacing:
                    await asyncio.sleep(started + n * spacing - time.monotonic())
                await caller.send(query.request(**_FACETS))
            seconds, count = time.monotonic() - started, len(rig.queries)
            searches, cpu = await rig.searches(engine) - searches, await engine_cpu_ms(engine) - cpu
            return searches / count, cpu / count, seconds / count

        before, (searches, cpu, spacing) = await cost(engine), await cost(proxy)
        after, paced = await cost(engine), await cost(engine, spacing)
    figures = f"{searches:.2f}", f"direct {after[0]:.2f}", f"{searches:.2f}"
    yield Line("Default mix, cluster searches", *figures, "2.0 or fewer", searches <= 2.0)
    # An engine that pauses between searches spends more on each, whoever sends them.
    for path, direct in (
        ("Default mix, cluster CPU", (before[1] + after[1]) / 2),
        ("The same, with direct searches at the proxy's pace", paced[1]),
    ):
        figures = f"{cpu:.1f} ms", f"direct {direct:.1f} ms", f"{cpu / direct:.2f} times"
        yield Line(path, *figures, "1.9 times", cpu / direct <= 1.9)
