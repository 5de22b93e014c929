"""Whether the proxy stays bounded: in memory, in others' waits, and on broken connections.

It needs nginx, and nothing else: the documents are the demo's.
"""

import argparse
import subprocess
import sys
from contextlib import ExitStack

import uvloop

from benchmarks.limits import connections, inputs
from benchmarks.limits.cap import Cap
from benchmarks.overhead.rig import Line, scratch_index
from qd_middleware.local.demo import SAMPLE
from qd_middleware.local.engine import local_engine
from qd_middleware.reporting.table import Table, print_tables

ROWS = ("replies", "connections", "inputs", "distinct")


async def measure(upstream: str, index: str, rows: list[str], queries: int) -> list[Line]:
    cap = Cap()
    runs = {
        "replies": lambda: connections.large_replies(cap),
        "connections": lambda: connections.broken_connections(cap),
        "inputs": lambda: inputs.large_inputs(cap, upstream, index),
        "distinct": lambda: inputs.distinct_queries(cap, upstream, index, queries),
    }
    return [line for row in rows async for line in runs[row]()] + [cap.line()]


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--upstream", help="an engine to use, in place of a local one")
    arguments.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    arguments.add_argument("--queries", type=int, default=100_000, help="for the row `distinct`")
    options = arguments.parse_args()
    with ExitStack() as stack:
        upstream = options.upstream or stack.enter_context(local_engine()).url
        index = stack.enter_context(scratch_index(upstream))
        load = ("index", SAMPLE, "--index", index, "--overwrite", "--upstream", upstream)
        subprocess.run([sys.executable, "-m", "qd_middleware", *load], check=True)
        lines = uvloop.run(measure(upstream, index, options.rows, options.queries))
    verdicts = {True: "met", False: "MISSED", None: ""}
    cells = [(x.path, x.proxy, x.reference, x.result, x.target, verdicts[x.met]) for x in lines]
    print_tables(Table("Limits", ("Test", "Proxy", "Beside", "Result", "Target", ""), cells))
    if not lines[-1].met:
        sys.exit("The proxy went past its memory cap.")


if __name__ == "__main__":
    main()
