"""What the proxy costs, each path beside its reference.

Run it on an idle machine, with nginx and wrk installed, and after benchmarks.quality: that leaves
in the state folder, which this only reads, a model for each collection that was trained without it.
"""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import uvloop

from benchmarks.bench import BENCHMARK, add_window, parser
from benchmarks.overhead import earlier, loading, relaying, searching
from benchmarks.overhead.rig import Line, Rig, open_rig
from qd_middleware.datasets.collection import load_collection
from qd_middleware.local.engine import local_engine
from qd_middleware.reporting.table import Table, print_tables
from qd_middleware.util.errors import QdError

ROWS = {
    "relay": relaying.relay,
    "bulk": relaying.bulk,
    "start": relaying.start,
    "warm": searching.warm,
    "beside": earlier.beside,
    "cold": searching.cold,
    "mix": searching.mix,
    "saturated": loading.saturated,
    "overload": loading.overload,
}
_VERDICTS = {True: "met", False: "MISSED", None: ""}


async def measure(rig: Rig, rows: list[str]) -> list[Line]:
    if set(rows) - {"relay", "bulk", "start"}:
        await searching.warm_up(rig)
    lines = []
    for row in rows:
        async for line in ROWS[row](rig):
            print(f"{line.path}: {line.result}", file=sys.stderr)
            lines.append(line)
    return lines


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rows", default=",".join(ROWS), help="default: %(default)s")
    arguments.add_argument("--only", default=",".join(BENCHMARK), help="default: %(default)s")
    arguments.add_argument("--seconds", type=float, default=3, help="of each spell of load")
    arguments.add_argument("--queries", type=int, help="use only this many")
    arguments.add_argument(
        "--beside", metavar="COMMIT", help="relay and rescue beside it; 0.1.0 is 0764abd"
    )
    add_window(arguments)
    options = arguments.parse_args()
    rows = options.rows.split(",")
    if unknown := set(rows) - set(ROWS):
        arguments.error(f"no row named {min(unknown)}; choose from {', '.join(ROWS)}")

    collections = [load_collection(options.collections / name) for name in options.only.split(",")]
    with ExitStack() as stack:
        state = Path(stack.enter_context(tempfile.TemporaryDirectory()), "state")
        if options.state.exists():
            shutil.copytree(options.state, state)
        upstream = options.upstream or stack.enter_context(local_engine(heap="2g")).url
        with open_rig(upstream, collections, state, options.seconds, options.queries) as rig:
            chosen = replace(rig, window=options.window, beside=options.beside)
            lines = uvloop.run(measure(chosen, rows))
    header = ("Path", "Proxy", "Reference", "Result", "Target", "")
    cells = [(x.path, x.proxy, x.reference, x.result, x.target, _VERDICTS[x.met]) for x in lines]
    print_tables(Table(f"Overhead, on {len(rig.queries)} distinct queries", header, cells))


if __name__ == "__main__":
    try:
        main()
    except QdError as error:
        sys.exit(str(error))
