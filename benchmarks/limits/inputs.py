"""The rows about large and endless inputs, on a real engine."""

import asyncio
import json
import random
import time
from collections.abc import AsyncIterator, Callable
from statistics import median

from benchmarks.limits.cap import Cap
from benchmarks.overhead.rig import Caller, Line, scratch_index, watching_memory
from qd_middleware.datasets.documents import read_documents
from qd_middleware.dsl.leaves import LONGEST_TEXT
from qd_middleware.dsl.msearch import MOST_ITEMS
from qd_middleware.http.messages import Request, header
from qd_middleware.http.offline import search_request
from qd_middleware.local.demo import SAMPLE
from qd_middleware.text.words import words
from qd_middleware.util.concurrency import for_each
from qd_middleware.util.json_types import Json

_WORDS = sorted(
    {word for each in read_documents(SAMPLE / "corpus.jsonl") for word in words(each.text)}
)
_NESTED = {"properties": {"parts": {"type": "nested", "properties": {"id": {"type": "keyword"}}}}}
_ROUNDS = 5
_random = random.Random(0)


def _text(count: int) -> str:
    """Words of the collection, the first misspelled, so that a rescue has work to do."""
    first, *rest = _random.choices(_WORDS, k=count)
    return " ".join([first + first[-1], *rest])[:LONGEST_TEXT]


def _match(text: str, field: str = "text") -> Json:
    return {"match": {field: text}}


def _filtered(index: str, filters: list[Json]) -> Request:
    return search_request(
        index, {"query": {"bool": {"must": _match(_text(3)), "must_not": filters}}}
    )


def _repeated(index: str, clauses: int, count: int) -> Request:
    return search_request(index, {"query": {"bool": {"should": [_match(_text(count))] * clauses}}})


def _batch(index: str, items: int, count: int) -> Request:
    lines = (f"{{}}\n{json.dumps({'query': _match(_text(count))})}\n" for _ in range(items))
    headers = (("Content-Type", "application/x-ndjson"),)
    return Request("POST", f"/{index}/_msearch", headers, "".join(lines).encode())


def _ids(count: int) -> list[str]:
    return [f"id-{n:07}" for n in range(count)]


def _nested(index: str) -> Request:
    inner = {
        "must": _match(_text(64), "parts.text"),
        "filter": {"terms": {"parts.id": _ids(65_000)}},
    }
    return search_request(index, {"query": {"nested": {"path": "parts", "query": {"bool": inner}}}})


def _cases(index: str, nested: str) -> dict[str, Callable[[], Request]]:
    return {
        "3 words": lambda: _repeated(index, 1, 3),
        "30 words": lambda: _repeated(index, 1, 30),
        "4,096 characters": lambda: _repeated(index, 1, 999),
        "4 clauses of 4,096": lambda: _repeated(index, 4, 999),
        "96 clauses of 4,096": lambda: _repeated(index, 96, 999),
        "128 clauses of 3 words": lambda: _repeated(index, 128, 3),
        "1,990 filters": lambda: _filtered(index, [{"term": {"_id": id}} for id in _ids(1990)]),
        "30,000 filters": lambda: _filtered(index, [{"term": {"n": id}} for id in _ids(30_000)]),
        "65,000 ids": lambda: _filtered(index, [{"ids": {"values": _ids(65_000)}}]),
        "65,000 ids in nested, 64 words": lambda: _nested(nested),
        "Batch of 64, 3 words": lambda: _batch(index, MOST_ITEMS, 3),
        "Batch of 64, 4,096 characters": lambda: _batch(index, MOST_ITEMS, 999),
    }


async def _longest_wait(admin: Caller, other: "asyncio.Task[object]") -> float:
    """The admin port shares the worker's event loop, and does not wait for the engine."""
    longest = 0.0
    while not other.done():
        longest = max(longest, (await admin.timed(Request("GET", "/healthz"))).ms)
        await asyncio.sleep(0.002)
    return longest


async def large_inputs(cap: Cap, upstream: str, index: str) -> AsyncIterator[Line]:
    with scratch_index(upstream, _NESTED) as nested:
        async with Caller(upstream) as engine:
            part = json.dumps({"parts": [{"id": _ids(1)[0], "text": " ".join(_WORDS)}]}).encode()
            headers = (("Content-Type", "application/json"),)
            await engine.send(Request("PUT", f"/{nested}/_doc/1?refresh", headers, part))
        # The deadline is long, so that each rescue runs to its end.
        config = "".join(f"index.{name}.deadline_ms = 30000\n" for name in (index, nested))
        with cap.serving(upstream, config=config) as proxy:
            async with Caller(proxy.url) as caller, Caller(proxy.admin) as admin:
                for name, make in _cases(index, nested).items():
                    waits = []
                    async with watching_memory(proxy) as sizes:
                        for _ in range(_ROUNDS):
                            sent = asyncio.create_task(caller.timed(make()))
                            waits.append(await _longest_wait(admin, sent))
                    reply, wait = sent.result().reply, median(waits)
                    why = header(reply.headers, "x-qd-reason") or header(
                        reply.headers, "x-qd-route"
                    )
                    outcome = f"{reply.status} {(why or '').strip(';').partition(';')[0]}"
                    figures = outcome, f"{max(sizes) - sizes[0]:+.0f} MB", f"waits {wait:.0f} ms"
                    yield Line(name, *figures, "at most 25 ms", wait <= 25)


async def distinct_queries(cap: Cap, upstream: str, index: str, count: int) -> AsyncIterator[Line]:
    """One text in a hundred is very long, and every request has a header of its own."""
    started = time.monotonic()
    with cap.serving(upstream, "--index", index) as proxy:
        async with Caller(proxy.url) as caller, watching_memory(proxy) as sizes:
            marks = []

            async def ask(n: int) -> None:
                text = f"{_text(3 if n % 100 else 999)[:4000]} x{n:x}q"
                request = search_request(index, {"query": _match(text)})
                headers = (*request.headers, ("X-Request-Id", str(n)))
                await caller.send(Request("POST", request.target, headers, request.body))
                if n in (count // 2, count - 1):
                    marks.append(sizes[-1])

            await for_each(ask, range(count), 4)
    half, end = marks
    figures = f"{end:.0f} MB at the end", f"{half:.0f} MB halfway", f"{end / half - 1:+.1%}"
    name = f"{count:,} distinct queries, in {time.monotonic() - started:.0f} s"
    yield Line(name, *figures, "flat: under 5%", end < 1.05 * half)
