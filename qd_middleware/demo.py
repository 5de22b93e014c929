"""A local engine, a collection and the proxy, with a few searches before and after."""

import asyncio
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from urllib.parse import unquote

from msgspec.structs import replace

from qd_middleware.cache.warming import warm_index
from qd_middleware.cluster.engine import local_engine
from qd_middleware.cluster.messages import Json, Transport, header
from qd_middleware.cluster.offline import checked, search_request
from qd_middleware.cluster.settings import UpstreamSettings
from qd_middleware.cluster.upstream import Upstream
from qd_middleware.errors import QdError
from qd_middleware.evaluation.collection import Collection, load_collection
from qd_middleware.evaluation.indexing import index_documents
from qd_middleware.evaluation.measures import Scorer
from qd_middleware.evaluation.reports.grid import Grid, print_grids
from qd_middleware.processes import free_port, tethered
from qd_middleware.progress import counting, working
from qd_middleware.settings import Settings

SAMPLE = Path(__file__).parent / "data" / "sample"
INDEX = "demo"

_SHOWN_HITS = 5
_TRIED = 100
_MEASURE = "nDCG@10"


@dataclass(frozen=True)
class Example:
    title: str
    text: str
    operator: str = "or"
    mode: str = "auto"

    def body(self) -> Json:
        clause = {"query": self.text, "operator": self.operator}
        return {"query": {"match": {"text": self.text if self.operator == "or" else clause}}}


SAMPLE_EXAMPLES = (
    Example("Other words for the same thing", "get rid of bugs eating my plants"),
    Example("A misspelling", "earthqauke"),
    Example("An AND that is too strict", "cleaning dust off rooftop solar panels", "and"),
    Example("An ambiguous word", "jaguar", mode="disambiguation"),
    Example("An easy query", "sourdough starter"),
)


@dataclass(frozen=True)
class Comparison:
    example: Example
    before: list[Json]
    after: list[Json]
    remarks: str


def run_demo(settings: Settings, config: Path | None, name: str | None, split: str) -> None:
    """Block until interrupted. The demo has an engine of its own, whatever the settings name."""
    collection = load_collection(name or SAMPLE, split=split)
    documents = collection.documents()
    with local_engine() as engine:
        settings = replace(settings, upstream=UpstreamSettings((engine.url,))).naming(INDEX)
        with counting("Indexing") as advance:
            indexed = index_documents(settings.upstream, INDEX, documents, advance=advance)
        print(f"Indexed {indexed.documents:,} documents. Embedding them.", file=sys.stderr)
        try:
            asyncio.run(warm_index(settings, INDEX))
        except QdError as error:
            print(f"{error} The demo goes on with a cold cache.", file=sys.stderr)
        with _proxy(settings, config) as (url, admin):
            with working("Searching"):
                shown, note = asyncio.run(_examples(url, collection, sample=name is None))
            print()
            print_grids(*(_grid(each, collection) for each in shown))
            example = (
                shown[0].example if shown else Example("", next(iter(collection.topics.values())))
            )
            body = json.dumps(example.body() | {"size": 3})
            print(f"{note}\n\nThe proxy is running. See the X-QD headers of:\n")
            print(f"  curl -i '{url}/{INDEX}/_search?pretty' \\")
            print(f"    -H 'Content-Type: application/json' -d {shlex.quote(body)}\n")
            print(f"Console: {admin}\nEngine:  {engine.url}\nCtrl-C stops it all.", flush=True)
            engine.wait()


@contextmanager
def _proxy(settings: Settings, config: Path | None) -> Iterator[tuple[str, str]]:
    """`qd serve`, and the two URLs that it announces."""
    command = [sys.executable, "-P", "-m", "qd_middleware", "serve", "--index", INDEX]
    command += ["--upstream", settings.upstream.urls[0], "--state", str(settings.state_folder)]
    command += ["--listen", f"127.0.0.1:{free_port(9210)}"]
    command += ["--admin", f"127.0.0.1:{free_port(9290)}"]
    command += ["--config", str(config)] if config else []
    with tethered(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        urls = re.findall(r"http\S+", b"".join(islice(process.stdout, 2)).decode())
        if len(urls) != 2:
            raise QdError("The proxy did not start. Its own message is above.")
        yield urls[0], urls[1]


async def _examples(url: str, collection: Collection, sample: bool) -> tuple[list[Comparison], str]:
    async with Upstream(UpstreamSettings((url,))) as proxy:
        if sample:
            shown = [await _compare(proxy, example) for example in SAMPLE_EXAMPLES]
            return (
                shown,
                "✓ is relevant. The sample was written to show rescues: it proves nothing.",
            )
        tried = {
            topic: await _compare(proxy, Example(f"Topic {topic}", text))
            for topic, text in islice(collection.topics.items(), _TRIED)
        }
    scorer = Scorer({topic: collection.qrels[topic] for topic in tried}, [_MEASURE])
    before = scorer.score({topic: _ids(each.before) for topic, each in tried.items()})[_MEASURE]
    after = scorer.score({topic: _ids(each.after) for topic, each in tried.items()})[_MEASURE]
    gains = {topic: after[topic] - before[topic] for topic in tried}
    better = sorted((topic for topic in gains if gains[topic] > 0), key=lambda t: -gains[t])
    worse = sum(gain < 0 for gain in gains.values())
    return [tried[topic] for topic in better[:3]], (
        f"✓ is relevant. Those are the largest gains. Of the first {len(tried)} queries, "
        f"{len(better)} got better and {worse} worse by {_MEASURE}. `qd eval` tells the rest."
    )


async def _compare(proxy: Transport, example: Example) -> Comparison:
    request = search_request(INDEX, example.body())
    before, after = [
        await proxy.send(replace(request, headers=(*request.headers, ("X-QD-Mode", mode))))
        for mode in ("off", example.mode)
    ]
    remarks = [
        f"{name.lower()}: {unquote(value)}"
        for name in ("Difficulty", "Class", "Route", "Query", "Reason")
        if (value := header(after.headers, f"x-qd-{name.lower()}"))
    ]
    if senses := header(after.headers, "x-qd-senses"):
        remarks.append("senses: " + " | ".join(s["label"] for s in json.loads(unquote(senses))))
    hits = (checked(reply)["hits"]["hits"] for reply in (before, after))
    return Comparison(example, next(hits), next(hits), "   ".join(remarks))


def _ids(hits: Sequence[Json]) -> list[str]:
    return [hit["_id"] for hit in hits]


def _grid(comparison: Comparison, collection: Collection) -> Grid:
    example = comparison.example
    topics = (topic for topic, text in collection.topics.items() if text == example.text)
    grades = collection.qrels[next(topics)]

    def lines(hits: Sequence[Json]) -> list[str]:
        return [
            ("✓ " if grades.get(hit["_id"], 0) > 0 else "  ")
            + (hit["_source"].get("title") or hit["_source"].get("text", ""))[:35].ljust(35)
            for hit in hits[:_SHOWN_HITS]
        ] or ["  (no hits)".ljust(37)]

    rows = list(zip_longest(lines(comparison.before), lines(comparison.after), fillvalue=""))
    asked = "" if example.mode == "auto" else f" (X-QD-Mode: {example.mode})"
    title = f'{example.title}: "{example.text[:200]}"{asked}'
    return Grid(title, ("Before", "After"), rows, comparison.remarks, labels=2)
