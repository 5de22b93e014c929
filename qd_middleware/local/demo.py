"""A local engine, a collection and the proxy, with a few searches before and after."""

import asyncio
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from qd_middleware.cluster.template import Template
from qd_middleware.config.live import LiveSettings
from qd_middleware.config.proxy import ProxySettings
from qd_middleware.config.settings import Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.collection import Collection, load_collection
from qd_middleware.difficulty.profile import Calibration
from qd_middleware.evaluation.measures import Scorer
from qd_middleware.http.messages import Headers, Transport, header
from qd_middleware.http.offline import checked, search_request
from qd_middleware.http.upstream import Upstream
from qd_middleware.indexing.loading import index_documents
from qd_middleware.indexing.warming import warm_index
from qd_middleware.local.engine import local_engine
from qd_middleware.pipeline.factory import open_offline
from qd_middleware.proxy.supervisor import supervise
from qd_middleware.reporting.table import Table, print_tables
from qd_middleware.training.calibration import FEWEST_QUERIES, calibrate
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json
from qd_middleware.util.processes import free_port, tethered
from qd_middleware.util.progress import counting, working

SAMPLE = Path(__file__).parents[1] / "data" / "sample"
INDEX = "demo"

# The deadline is long, because an engine that has just started is many times slower than usual.
_DEADLINE_MS = 5000
_SETTINGS_VARIABLE = "QD_DEMO_SETTINGS"
_SHOWN_HITS = 5
_WIDTH = 37  # Two columns of hits fit a terminal of 80 characters.
_MAX_QUERIES = 100  # How many of the collection's queries to calibrate on and to try.
_MEASURE = "nDCG@10"


@dataclass(frozen=True)
class Example:
    title: str
    text: str
    operator: str = "or"
    headers: Headers = ()

    def body(self) -> Json:
        clause = {"query": self.text, "operator": self.operator}
        return {"query": {"match": {"text": clause}}}


SAMPLE_EXAMPLES = (
    Example("A misspelling", "earthqauke"),
    Example("An AND that is too strict", "cleaning dust off rooftop solar panels", "and"),
    Example("An ambiguous word", "jaguar", headers=(("X-QD-Senses", "true"),)),
    Example("An easy query", "sourdough starter"),
)


@dataclass(frozen=True)
class Comparison:
    example: Example
    before: list[Json]
    after: list[Json]
    remarks: str


def run_demo(settings: Settings, name: str | None, split: str) -> None:
    """Run until interrupted. The demo starts its own engine, whatever the settings name."""
    collection = load_collection(name or SAMPLE, split=split)
    documents = collection.documents()
    with local_engine() as engine:
        settings = replace(settings, upstream=UpstreamSettings((engine.url,))).naming(INDEX)
        settings = settings.with_every_index(deadline_ms=_DEADLINE_MS)
        with counting("Indexing") as advance:
            indexed = index_documents(settings.upstream, INDEX, documents, advance=advance)
        print(f"Indexed {indexed.documents:,} documents. Embedding them.", file=sys.stderr)
        try:
            asyncio.run(warm_index(settings, INDEX))
            asyncio.run(_calibrate(settings, collection))
        except QdError as error:
            print(f"{error} The demo goes on without that.", file=sys.stderr)
        with _proxy(settings) as (url, admin):
            with working("Searching"):
                shown, note = asyncio.run(_examples(url, collection, sample=name is None))
            print()
            print_tables(*(_table(each, collection) for each in shown))
            print(f"✓ marks a relevant document. {note}\n")
            text = shown[0].example.text if shown else next(iter(collection.topics.values()))
            print(f"The proxy is running. See the X-QD headers of:\n\n{_curl(url, text)}\n")
            print(f"Console: {admin}\nEngine:  {engine.url}\nCtrl-C stops it all.", flush=True)
            engine.wait()


def _curl(url: str, text: str) -> str:
    body = json.dumps(Template.on_fields("text").render(text, size=3))
    return (
        f"  curl -i '{url}/{INDEX}/_search?pretty' \\\n"
        f"    -H 'Content-Type: application/json' -d {shlex.quote(body)}"
    )


@contextmanager
def _proxy(settings: Settings) -> Iterator[tuple[str, str]]:
    """Run the proxy and yield its URL and the console's. It forks, so it needs a fresh process."""
    ports = ProxySettings(f"127.0.0.1:{free_port(9210)}", f"127.0.0.1:{free_port(9290)}")
    given = msgspec.json.encode(replace(settings, proxy=ports, live=LiveSettings())).decode()
    command = [sys.executable, "-P", "-m", __name__]
    with tethered(
        command, stdout=subprocess.PIPE, env=os.environ | {_SETTINGS_VARIABLE: given}
    ) as process:
        assert process.stdout
        if len(urls := process.stdout.readline().decode().split()) != 2:
            raise QdError("The proxy did not start. Its own message is above.")
        yield urls[0], urls[1]


def _serve() -> None:
    settings = msgspec.json.decode(os.environ[_SETTINGS_VARIABLE], type=Settings)
    try:
        supervise(settings, lambda ports: print(ports.proxy_url, ports.admin_url, flush=True))
    except QdError as error:
        sys.exit(f"qd: {error}")


async def _calibrate(settings: Settings, collection: Collection) -> None:
    """Calibrate on the topics' texts, without their judgments, as `qd calibrate --queries` does."""
    texts = list(islice(collection.topics.values(), _MAX_QUERIES))
    async with open_offline(settings) as pipeline:
        # An earlier demo may have left the calibration of another collection.
        pipeline.profiles.path(INDEX, Calibration).unlink(missing_ok=True)
        if len(texts) >= FEWEST_QUERIES:
            with counting("Calibrating", len(texts)) as advance:
                template = Template.on_fields("text")
                calibration = await calibrate(pipeline, INDEX, template, texts, False, advance)
            pipeline.profiles.save(INDEX, calibration)


async def _examples(url: str, collection: Collection, sample: bool) -> tuple[list[Comparison], str]:
    async with Upstream(UpstreamSettings((url,))) as proxy:
        tried = {
            topic: await _compare(proxy, Example("A hard query", text))
            for topic, text in islice(collection.topics.items(), _MAX_QUERIES)
        }
        staged = [await _compare(proxy, example) for example in SAMPLE_EXAMPLES if sample]
    scorer = Scorer({topic: collection.qrels[topic] for topic in tried}, [_MEASURE])
    before = scorer.score({topic: _ids(each.before) for topic, each in tried.items()})[_MEASURE]
    after = scorer.score({topic: _ids(each.after) for topic, each in tried.items()})[_MEASURE]
    gains = {topic: after[topic] - before[topic] for topic in tried}
    better = sorted((topic for topic in gains if gains[topic] > 0), key=lambda t: -gains[t])
    if sample:
        reordered = [tried[topic] for topic in better if "spelling" not in tried[topic].remarks]
        note = "The sample was written to show rescues, so it proves nothing."
        return reordered[:1] + staged, note
    worse = sum(gain < 0 for gain in gains.values())
    return [tried[topic] for topic in better[:3]], (
        f"Those are the largest gains. Of the first {len(tried)} queries, {len(better)} got "
        f"better and {worse} worse by {_MEASURE}. `qd eval` tells the rest."
    )


async def _compare(proxy: Transport, example: Example) -> Comparison:
    request = search_request(INDEX, example.body())
    before, after = [
        await proxy.send(replace(request, headers=(*request.headers, *extra)))
        for extra in ((("X-QD-Mode", "off"),), example.headers)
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


def _table(comparison: Comparison, collection: Collection) -> Table:
    example = comparison.example
    topics = (topic for topic, text in collection.topics.items() if text == example.text)
    grades = collection.qrels[next(topics)]

    def line(hit: Json) -> str:
        mark = "✓" if grades.get(hit["_id"], 0) > 0 else " "
        return f"{mark} {hit['_source'].get('title') or hit['_source'].get('text', '')}"

    def lines(hits: Sequence[Json]) -> list[str]:
        shown = [line(hit) for hit in hits[:_SHOWN_HITS]] or ["  (no hits)"]
        return [each[:_WIDTH].ljust(_WIDTH) for each in shown]

    rows = list(zip_longest(lines(comparison.before), lines(comparison.after), fillvalue=""))
    asked = "".join(f" ({name}: {value})" for name, value in example.headers)
    title = f'{example.title}: "{example.text[:200]}"{asked}'
    return Table(title, ("Before", "After"), rows, comparison.remarks, labels=2)


if __name__ == "__main__":
    _serve()
