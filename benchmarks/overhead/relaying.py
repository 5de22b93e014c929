"""The rows about requests that are only relayed."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from benchmarks.nginx import PASS, nginx, tool
from benchmarks.overhead.release import serving_commit
from benchmarks.overhead.rig import Caller, Line, Rig, scratch_index, watching_memory
from benchmarks.serving import Serving, serving
from qd_middleware.http.messages import Request
from qd_middleware.http.offline import checked
from qd_middleware.util.errors import QdError

_ROUNDS, _TURNS = 3, 6
_NDJSON = (("Content-Type", "application/x-ndjson"),)

_CANNED = "default_type application/json; return 200 '{\"took\":1}';"

_SEARCHES = """
local requests, n = {}, 0
function init(args)
    for line in io.lines(args[1]) do
        local path, body = line:match("(%S+) (.*)")
        local headers = {["Content-Type"] = "application/json"}
        requests[#requests + 1] = wrk.format("POST", path, headers, body)
    end
end
function request() n = n % #requests + 1; return requests[n] end
"""


def _wrk(url: str, seconds: float, *script: str) -> tuple[int, float]:
    """The number of requests, and their rate."""
    command = [tool("wrk"), "-t1", "-c32", f"-d{max(1, round(seconds))}", "--timeout", "30", url]
    report = subprocess.run([*command, *script], capture_output=True, text=True, check=True).stdout
    found = re.search(r"(\d+) requests in.*Requests/sec: +([\d.]+)", report, re.S)
    if not found or "Non-2xx" in report or "Socket errors" in report:
        raise QdError(f"wrk met errors: {report}")
    return int(found[1]), float(found[2])


def _spell(proxy: Serving, seconds: float, *script: str) -> tuple[float, float]:
    """The rate, and the worker's microseconds of CPU for a request."""
    [worker] = psutil.Process(proxy.process.pid).children()
    before = sum(worker.cpu_times()[:2])
    requests, rate = _wrk(proxy.url, seconds, *script)
    return rate, (sum(worker.cpu_times()[:2]) - before) / requests * 1e6


def _compared(what: str, upstream: str, rig: Rig, *script: str) -> Iterator[Line]:
    """The relays take turns, so that all meet the same machine."""
    options = ("--index", "qd-none", "--no-check")
    with ExitStack() as stack:
        proxies = [stack.enter_context(serving(upstream, *options))]
        if rig.beside:
            proxies.append(stack.enter_context(serving_commit(rig.beside, upstream, *options)))
        peer = stack.enter_context(nginx(upstream, PASS))
        _wrk(peer, rig.seconds, *script)  # For the engine's compiler.
        spells: dict[str, list[tuple[float, float]]] = {each.url: [] for each in proxies}
        rates = []
        for turn in range(_TURNS):
            for each in proxies[::-1] if turn % 2 else proxies:
                spells[each.url].append(_spell(each, rig.seconds, *script))
            rates.append(_wrk(peer, rig.seconds, *script)[1])
    today, *earlier = map(np.array, spells.values())
    (ours, cpu), theirs = np.median(today, axis=0), median(rates)
    figures = f"{ours:,.0f}/s", f"nginx {theirs:,.0f}/s", f"{ours / theirs:.2f}"
    yield Line(f"Relayed, {what}", *figures, "0.6 or more", bool(ours / theirs >= 0.6))
    for then in earlier:
        (rate, its_cpu), (speed, cost) = np.median(then, axis=0), np.median(today / then, axis=0)
        figures = f"{ours:,.0f}/s", f"{rig.beside} {rate:,.0f}/s", f"{speed:.2f}"
        yield Line("The same, beside an earlier commit", *figures)
        figures = f"{cpu:.1f} µs", f"{rig.beside} {its_cpu:.1f} µs", f"{cost:.2f}"
        yield Line("Its CPU for a request", *figures, "no more, within 0.05", bool(cost <= 1.05))


async def relay(rig: Rig) -> AsyncIterator[Line]:
    with tempfile.TemporaryDirectory() as folder:
        script, searches = Path(folder, "searches.lua"), Path(folder, "searches.txt")
        script.write_text(_SEARCHES)
        texts = (f"/{query.index}/_search {json.dumps(query.body())}\n" for query in rig.queries)
        searches.write_text("".join(texts))
        options = ("-s", str(script), "--", str(searches))
        lines = [*_compared("searches", rig.upstream, rig, *options)]
    lines += _compared("GET /", rig.upstream, rig)
    # The worst case: with an upstream that costs nothing, only the relays are compared.
    with nginx(rig.upstream, _CANNED) as canned:
        lines += _compared("a canned reply", canned, rig)
    for line in lines:
        yield line


async def bulk(rig: Rig) -> AsyncIterator[Line]:
    documents = (document for each in rig.collections.values() for document in each.documents())
    lines = (b'{"index":{}}\n%b\n' % json.dumps(each.source()).encode() for each in documents)
    batches = list(iter(lambda: b"".join(islice(lines, 500)), b""))

    async def load(caller: Caller, index: str, batch: bytes) -> float:
        timed = await caller.timed(Request("POST", f"/{index}/_bulk", _NDJSON, batch))
        if checked(timed.reply)["errors"]:
            raise QdError("The engine refused a document.")
        return timed.ms

    with rig.relay() as proxy:
        async with Caller(proxy.url) as proxied, Caller(rig.upstream) as direct:
            spent = {proxied: 0.0, direct: 0.0}
            with scratch_index(rig.upstream) as index:
                for n, batch in enumerate(batches * 2):
                    for caller in (proxied, direct) if n % 2 else (direct, proxied):
                        spent[caller] += await load(caller, index, batch)
            megabytes = 2 * sum(map(len, batches)) / 2**20
            ours, theirs = (1000 * megabytes / spent[caller] for caller in (proxied, direct))
            figures = f"{ours:.1f} MB/s", f"direct {theirs:.1f} MB/s", f"{ours / theirs:.2f}"
            yield Line("Bulk indexing", *figures, "0.9 or more", ours / theirs >= 0.9)

            large = (b'{"index":{}}\n{"text":"%b"}\n' % (b"x" * 2**20)) * 90
            with scratch_index(rig.upstream, {"enabled": False}) as index:
                async with watching_memory(proxy) as sizes:
                    await load(proxied, index, large)
            added = max(sizes) - sizes[0]
            figures = f"{max(sizes):.0f} MB", f"before {sizes[0]:.0f} MB", f"{added:+.1f} MB"
            yield Line("Memory in a 90 MB _bulk", *figures, "under 20 MB", added < 20)


async def start(rig: Rig) -> AsyncIterator[Line]:
    waits = []
    for _ in range(_ROUNDS):
        started = time.perf_counter()
        with serving(rig.upstream, "--index", ",".join(rig.collections), state=rig.state):
            waits.append(time.perf_counter() - started)
    wait = median(waits)
    yield Line("Start until ready", f"{wait:.2f} s", "", f"{wait:.2f} s", "under 3 s", wait < 3)
