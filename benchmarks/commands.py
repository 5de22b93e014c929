"""How the offline commands scale: each on a small input, and on one ten times as large.

    python -m benchmarks.commands COLLECTION --upstream URL --index NAME --state DIR

COLLECTION is a BEIR folder with enough judged queries, which NAME holds and DIR has the vectors of.
Every run is a new process with its own copy of the state. Start-up is the time that a straight
line through the two runs leaves for no input at all.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import msgspec
import psutil

from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.collection import Collection, load_collection
from qd_middleware.evaluation.trec import format_qrels
from qd_middleware.http.offline import client
from qd_middleware.reporting.spreadsheet import write_csv
from qd_middleware.reporting.table import Table, print_tables

COMMANDS = ("index", "calibrate", "train", "study", "analyze", "eval", "api")

_API = """
import sys
from qd_middleware import Middleware

upstream, index, state, queries = sys.argv[1:]
with Middleware(upstream, index, state=state) as qd, open(queries, encoding="utf-8") as lines:
    for line in lines:
        qd.search(line.strip())
"""


def write_queries(collection: Collection, count: int, folder: Path) -> None:
    topics = dict(islice(collection.topics.items(), count))
    write_csv(folder / "topics.csv", ["id", "query"], topics.items())
    (folder / "queries.txt").write_text("\n".join(topics.values()), encoding="utf-8")
    (folder / "qrels").write_text(format_qrels({t: collection.qrels[t] for t in topics}), "utf-8")


def write_corpus(collection: Collection, count: int, folder: Path) -> None:
    """The collection's documents, repeated under new ids."""
    with (folder / "corpus.jsonl").open("wb") as file:
        for number, each in enumerate(islice(cycle(collection.documents()), count)):
            record = {"_id": str(number), "title": each.title, "text": each.text}
            file.write(msgspec.json.encode(record) + b"\n")


def arguments(name: str, count: int, upstream: str, index: str) -> list[str]:
    """For Python, in a folder that holds the inputs and the state."""
    if name == "api":
        return ["-c", _API, upstream, index, "state", "queries.txt"]
    cluster = ["--upstream", upstream, "--index", index]
    judged = [*cluster, "--topics", "topics.csv", "--qrels", "qrels"]
    own = {
        "index": [*cluster, "--corpus", "corpus.jsonl"],
        "calibrate": [*cluster, "--queries", "queries.txt", "--sample", str(count)],
        "train": judged,
        "study": [*judged, "--quick"],
        "analyze": ["--topics", "topics.csv"],
        "eval": [*judged, "--html", "report.html"],
    }
    return ["-m", "qd_middleware", name, *own[name], "--state", "state"]


def timed(python_arguments: Sequence[str], folder: Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of the process's own CPU, and its peak megabytes."""
    with (folder / "output").open("wb") as output:
        start = time.perf_counter()
        command = [sys.executable, *python_arguments]
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        # Sampled, because the kernel's own peak for a child is never below its parent's size.
        watched, peak = psutil.Process(process.pid), 0
        while watched.status() != psutil.STATUS_ZOMBIE:
            peak = max(peak, watched.memory_info().rss)
            time.sleep(0.02)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "output").read_text(encoding="utf-8")[-2000:])
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e6


def run(name: str, count: int, collection: Collection, options: argparse.Namespace) -> tuple:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if name != "index":
            write_queries(collection, count, folder)
            shutil.copytree(
                options.state, folder / "state", ignore=shutil.ignore_patterns("lock.*")
            )
            return timed(arguments(name, count, options.upstream, options.index), folder)
        write_corpus(collection, count, folder)
        scratch = f"qd-commands-{uuid.uuid4().hex[:8]}"
        with client(UpstreamSettings(urls=(options.upstream,))) as cluster:
            try:
                return timed(arguments(name, count, options.upstream, scratch), folder)
            finally:
                cluster.indices.delete(index=scratch, ignore_unavailable=True)


def row(name: str, collection: Collection, options: argparse.Namespace) -> list[str]:
    count = options.documents if name == "index" else options.queries
    small, _, small_memory = run(name, count, collection, options)
    large, cpu, large_memory = run(name, 10 * count, collection, options)
    each = (large - small) / (9 * count)
    return [
        name,
        f"{count:,} {'documents' if name == 'index' else 'queries'}",
        *(f"{figure:.1f}" for figure in (small, large, cpu, small - count * each)),
        f"{1000 * each:.2f}",
        f"{small_memory:.0f} / {large_memory:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Path)
    parser.add_argument("--split", default="train")
    parser.add_argument("--upstream", required=True)
    parser.add_argument("--index", required=True)
    parser.add_argument("--state", type=Path, required=True, help="warm; it is copied")
    parser.add_argument("--queries", type=int, default=40, help="in the small input")
    parser.add_argument("--documents", type=int, default=5000, help="in the small input")
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=COMMANDS)
    options = parser.parse_args()
    collection = load_collection(options.collection, split=options.split)
    if len(collection.topics) < 10 * options.queries:
        parser.error(f"the collection has only {len(collection.topics)} judged queries")
    header = ["Command", "Small input", "Small s", "x10 s", "x10 CPU s", "Start-up s", "ms each"]
    rows = [row(name, collection, options) for name in options.only]
    print_tables(Table("The offline commands", [*header, "Peak MB"], rows, labels=2))


if __name__ == "__main__":
    main()
