"""`qd replay`: its rate beside `qd serve`'s, and its memory on a log and on ten times that log.

python -m benchmarks.replay LOG --upstream URL --index NAME --state WARM_STATE
"""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import uvloop

from benchmarks.serving import serving
from qd_middleware.cluster.template import Template
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.messages import header
from qd_middleware.http.offline import checked, search_request
from qd_middleware.http.upstream import Upstream
from qd_middleware.replay.log import query_texts
from qd_middleware.reporting.table import Table, print_tables

CONCURRENCY = 4


def replay(options: argparse.Namespace, state: Path, texts: list[str]) -> tuple[dict, float, float]:
    """The report, the seconds, and the peak resident megabytes."""
    log = state / "queries.tsv"
    log.write_text("".join(f"{n}\t{text}\n" for n, text in enumerate(texts)), encoding="utf-8")
    command = [sys.executable, "-m", "qd_middleware", "replay", log, "--json", "--state", state]
    command += ["--upstream", options.upstream, "--index", options.index, "--column", "2"]
    command += ["--concurrency", str(CONCURRENCY), "--csv", state / "searches.csv"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("qd replay failed.")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return json.loads(output), time.perf_counter() - started, megabytes


async def through(url: str, index: str, texts: list[str]) -> tuple[float, int]:
    """Sends as `qd replay` does. Gives the seconds, and how many were rescued."""
    template, waiting = Template.on_fields("text"), iter(texts)

    async def work(proxy: Upstream) -> int:
        rescued = 0
        for text in waiting:
            reply = await proxy.send(search_request(index, template.render(text, _source=False)))
            checked(reply)
            rescued += header(reply.headers, "x-qd-route") != "pass"
        return rescued

    async with Upstream(UpstreamSettings((url,))) as proxy:
        started = time.perf_counter()
        rescued = await asyncio.gather(*(work(proxy) for _ in range(CONCURRENCY)))
        return time.perf_counter() - started, sum(rescued)


def rates(options: argparse.Namespace, state: Path, texts: list[str]) -> Table:
    replay(options, state, texts)  # So that neither is the first to warm the engine.
    _, start_up, _ = replay(options, state, texts[:1])
    report, seconds, _ = replay(options, state, texts)
    with serving(options.upstream, "--index", options.index, state=state) as proxy:
        served, rescued = uvloop.run(through(proxy.url, options.index, texts))
    timed = {
        "qd serve, one worker": (served, rescued),
        "qd replay": (seconds - start_up, report["rescued"]),
        "qd replay, with its start-up": (seconds, report["rescued"]),
    }
    rows = [
        (name, f"{len(texts) / s:.0f}", f"{served / s:.2f}", f"{n:,}")
        for name, (s, n) in timed.items()
    ]
    title = f"{len(texts):,} distinct queries, {CONCURRENCY} at a time"
    note = "The target is 0.80. A busy proxy sheds rescues, and a replay never does."
    return Table(title, ("", "Queries a second", "Share of serve's", "Rescued"), rows, note)


def memory(options: argparse.Namespace, state: Path, texts: list[str]) -> Table:
    marks = [f" {copy}" if options.distinct else "" for copy in range(10)]
    rows = []
    for log in (texts, [text + mark for mark in marks for text in texts]):
        report, seconds, megabytes = replay(options, state, log)
        figures = (report["queries"], report["distinct"], seconds, megabytes)
        rows.append([f"{figure:,.0f}" for figure in figures])
    return Table("Memory", ("Lines", "Distinct", "Seconds", "Peak MB"), rows, labels=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--upstream", required=True)
    parser.add_argument("--index", required=True, help="an index with a `text` field")
    parser.add_argument("--state", type=Path, required=True, help="warm; it is copied")
    parser.add_argument("--queries", type=int, default=3000, help="for the rate; 0 leaves it out")
    parser.add_argument("--lines", type=int, help="for memory; by default all, and 0 leaves it out")
    parser.add_argument("--distinct", action="store_true", help="make the ten copies differ")
    options = parser.parse_args()
    texts = list(query_texts(options.log))
    with tempfile.TemporaryDirectory() as folder:
        stale = shutil.ignore_patterns("decisions-*", "lock.mdb")
        state = shutil.copytree(options.state, Path(folder, "state"), ignore=stale)
        if distinct := list(islice(dict.fromkeys(texts), options.queries)):
            print_tables(rates(options, state, distinct))
        if lines := texts[: options.lines]:
            print_tables(memory(options, state, lines))


if __name__ == "__main__":
    main()
