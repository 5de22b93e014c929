"""Shop queries as people typed them, beside a one-line fuzzy query and Meilisearch."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import urllib3

from benchmarks.bench import parser
from benchmarks.widening import CONFIG, Found, nothing, prepared, quality, run
from qd_middleware.datasets.collection import Collection
from qd_middleware.reporting.table import Table, print_tables
from qd_middleware.util.processes import tethered

SHOPS = ("homedepot", "crowdflower")
_STARTING = urllib3.Retry(connect=60, backoff_factor=0.1, backoff_max=1)


def fuzzy(text: str, **options: str) -> dict[str, Any]:
    """The exact query keeps exact matches first, and short words get no typo."""
    clauses = [{"query": text, **options}, {"query": text, "fuzziness": "AUTO:5,9", **options}]
    return {"bool": {"should": [{"match": {"text": clause}} for clause in clauses]}}


@contextmanager
def meilisearch(program: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [str(program.absolute()), "--no-analytics", "--http-addr", address]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder, tethered(command, cwd=folder, **quiet):
        urllib3.request("GET", f"http://{address}/health", retries=_STARTING)
        yield f"http://{address}"


def meilisearch_index(
    url: str, name: str, collection: Collection
) -> Callable[[str], dict[str, Found]]:
    """Loads the same one field at the default settings. Returns a run by matching strategy."""
    documents = [{"id": d.id, "text": d.source()["text"]} for d in collection.documents()]
    index = f"{url}/indexes/{name}"
    urllib3.request("PUT", f"{index}/settings/searchable-attributes", json=["text"])
    task = urllib3.request("POST", f"{index}/documents", json=documents, timeout=120).json()
    while (
        status := urllib3.request("GET", f"{url}/tasks/{task['taskUid']}", timeout=120).json()[
            "status"
        ]
    ) != "succeeded":
        if status == "failed":
            raise SystemExit(f"Meilisearch could not index {name}.")
        time.sleep(0.5)

    def search(text: str, strategy: str) -> Found:
        body = {"q": text, "limit": 10, "matchingStrategy": strategy}
        hits = urllib3.request("POST", f"{index}/search", json=body, timeout=60).json()["hits"]
        return Found([hit["id"] for hit in hits], "pass", None)

    return lambda strategy: {t: search(text, strategy) for t, text in collection.topics.items()}


def table(name: str, collection: Collection, runs: Mapping[str, Mapping[str, Found]]) -> Table:
    base, empty = quality(collection, runs["or"]), nothing(runs["and"])
    header = (
        "System",
        "nDCG@10",
        "Change",
        "No hits",
        f"On the {len(empty)} that `and` leaves empty",
    )
    rows = [
        [
            system,
            f"{quality(collection, found):.3f}",
            f"{quality(collection, found) / base - 1:+.1%}",
            f"{fmean(not each.ids for each in found.values()):.1%}",
            f"{quality(collection, {topic: found[topic] for topic in empty}):.3f}",
        ]
        for system, found in runs.items()
    ]
    return Table(name, header, rows)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=SHOPS, default=SHOPS)
    arguments.add_argument(
        "--meilisearch", type=Path, help="its program; without it, it is left out"
    )
    arguments.add_argument("--few-hits", type=int, default=1, help="the setting `few_hits`")
    options = arguments.parse_args()
    config = f"{CONFIG}few_hits = {options.few_hits}"
    with (
        prepared(options, options.only, config=config) as (proxy, collections),
        ExitStack() as stack,
    ):
        peer = options.meilisearch and stack.enter_context(meilisearch(options.meilisearch))
        for name, collection in collections.items():
            url, topics, runs = f"{proxy}/{name}/_search", collection.topics, {}
            for operator in ("or", "and"):
                runs[operator] = run(url, topics, "off", operator=operator)
                runs[f"{operator}, fuzzy"] = run(url, topics, "off", fuzzy, operator=operator)
                for mode in ("spelling", "auto"):
                    runs[f"{operator}, {mode}"] = run(url, topics, mode, operator=operator)
            if peer:
                search = meilisearch_index(peer, name, collection)
                runs |= {f"Meilisearch, {each}": search(each) for each in ("last", "all")}
            print_tables(table(name, collection, runs))


if __name__ == "__main__":
    main()
