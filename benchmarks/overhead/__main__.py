"""python -m benchmarks.overhead DATA [--rows relay,warm] [--upstream URL] [--state DIR]

DATA holds the collections as BEIR folders. The relay row needs nginx and wrk. Run it on an
otherwise idle machine: the engine, the proxy and the load share its cores.
"""

import argparse
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import uvloop

from benchmarks.overhead import loading, relaying, searching
from benchmarks.overhead.bench import Bench, Line, open_bench
from qd_middleware.cluster.engine import local_engine
from qd_middleware.errors import QdError
from qd_middleware.evaluation.collection import load_collection
from qd_middleware.evaluation.reports.grid import Grid, print_grids

ROWS = {
    "relay": relaying.relay,
    "bulk": relaying.bulk,
    "start": relaying.start,
    "warm": searching.warm,
    "cold": searching.cold,
    "mix": searching.mix,
    "saturated": loading.saturated,
    "overload": loading.overload,
}
_VERDICTS = {True: "met", False: "MISSED", None: ""}


async def measure(bench: Bench, rows: list[str]) -> list[Line]:
    if set(rows) - {"relay", "bulk", "start"}:
        await searching.warm_up(bench)
    lines = []
    for row in rows:
        async for line in ROWS[row](bench):
            print(f"{line.path}: {line.result}", file=sys.stderr)
            lines.append(line)
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", default=",".join(ROWS), help="default: %(default)s")
    parser.add_argument("--collections", default="cranfield,vaswani,cisi,nfcorpus,scifact")
    parser.add_argument("--upstream", help="by default, a local engine is started")
    parser.add_argument("--state", type=Path, help="warm vectors to start from; only read")
    parser.add_argument("--seconds", type=float, default=3, help="of each spell of load")
    parser.add_argument("--queries", type=int, help="use only this many")
    options = parser.parse_args()
    rows = options.rows.split(",")
    if unknown := set(rows) - set(ROWS):
        parser.error(f"no row named {min(unknown)}; choose from {', '.join(ROWS)}")

    collections = [load_collection(options.data / name) for name in options.collections.split(",")]
    with ExitStack() as stack:
        state = Path(stack.enter_context(tempfile.TemporaryDirectory()), "state")
        if options.state:
            shutil.copytree(options.state, state)
        upstream = options.upstream or stack.enter_context(local_engine(heap="2g")).url
        with open_bench(upstream, collections, state, options.seconds, options.queries) as bench:
            lines = uvloop.run(measure(bench, rows))
    header = ("Path", "Proxy", "Reference", "Result", "Target", "")
    cells = [(x.path, x.proxy, x.reference, x.result, x.target, _VERDICTS[x.met]) for x in lines]
    print_grids(Grid(f"Overhead, on {len(bench.queries)} distinct queries", header, cells))


if __name__ == "__main__":
    try:
        main()
    except QdError as error:
        sys.exit(str(error))
