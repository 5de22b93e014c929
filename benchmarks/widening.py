"""Spelling and relaxation against their baselines, over HTTP through `qd serve`."""

import argparse
import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple
from urllib.parse import unquote

import urllib3

from benchmarks.bench import parser
from benchmarks.serving import serving
from qd_middleware.config.settings import Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.collection import Collection, load_collection
from qd_middleware.datasets.topics import read_topics
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.evaluation.measures import Scorer
from qd_middleware.http.offline import client
from qd_middleware.indexing.loading import index_documents
from qd_middleware.indexing.warming import warm_index
from qd_middleware.local.engine import local_engine
from qd_middleware.reporting.table import Table, print_tables

UNRELATED = {
    "cranfield": "nfcorpus",
    "vaswani": "nfcorpus",
    "cisi": "scifact",
    "nfcorpus": "cranfield",
    "scifact": "time",
    "med": "cisi",
    "time": "scifact",
}
"""For each index, a collection whose queries it cannot answer."""
# Quality is what is measured, so a busy machine must not turn a rescue into a fallback.
CONFIG = '[index."*"]\ndeadline_ms = 10000\n'


class Found(NamedTuple):
    ids: list[str]
    route: str
    query: str | None


@contextmanager
def prepared(
    options: argparse.Namespace,
    names: Iterable[str],
    indices: Mapping[str, str] | None = None,
    analyzers: Mapping[str, str] | None = None,
    config: str = CONFIG,
) -> Iterator[tuple[str, dict[str, Collection]]]:
    """A proxy's URL, and these collections. Those not yet indexed or warmed are."""
    with ExitStack() as stack:
        url = options.upstream or stack.enter_context(local_engine()).url
        settings = Settings(str(options.state), upstream=UpstreamSettings((url,)))
        collections = {name: load_collection(options.collections / name) for name in names}
        for name, collection in collections.items():
            index, language = (
                (indices or {}).get(name, name),
                (analyzers or {}).get(name, "english"),
            )
            if not client(settings.upstream).indices.exists(index=index):
                index_documents(settings.upstream, index, collection.documents(), language=language)
            if Profiles(settings).of(index).vocabulary is None:
                asyncio.run(warm_index(settings, index))
        yield stack.enter_context(serving(url, state=options.state, config=config)).url, collections


def match(text: str, **options: str) -> dict[str, Any]:
    return {"match": {"text": {"query": text, **options}}}


def run(
    url: str,
    topics: Mapping[str, str],
    mode: str,
    query: Callable[..., dict[str, Any]] = match,
    **options: str,
) -> dict[str, Found]:
    def search(text: str) -> Found:
        body = {"query": query(text, **options)}
        reply = urllib3.request("POST", url, json=body, headers={"X-QD-Mode": mode}, timeout=60)
        ids = [hit["_id"] for hit in reply.json()["hits"]["hits"]]
        shown = unquote(reply.headers.get("X-QD-Query", "")) or None
        return Found(ids, reply.headers.get("X-QD-Route", "pass"), shown)

    return {topic: search(text) for topic, text in topics.items()}


def quality(collection: Collection, found: Mapping[str, Found]) -> float:
    scores = Scorer(collection.qrels).score({topic: each.ids for topic, each in found.items()})
    return fmean(scores["nDCG@10"][topic] for topic in found)


def nothing(found: Mapping[str, Found]) -> list[str]:
    return [topic for topic, each in found.items() if not each.ids]


def spelling(folder: Path, collection: Collection, url: str) -> Iterator[str]:
    topics = collection.topics
    found = run(url, topics, "spelling")
    changed = sum(each.query not in (None, topics[topic]) for topic, each in found.items())
    yield f"{changed} of {len(topics)}"
    if not (path := folder / "queries-misspelled.jsonl").exists():
        yield from [""] * 4
        return
    typos = {topic: text for topic, text in read_topics(path, None).items() if topic in topics}
    clean = quality(collection, run(url, {topic: topics[topic] for topic in typos}, "off"))
    typed = quality(collection, run(url, typos, "off"))
    yield from (f"{clean:.3f}", f"{typed:.3f}")
    for found in (run(url, typos, "off", fuzziness="AUTO"), run(url, typos, "spelling")):
        yield f"{(quality(collection, found) - typed) / (clean - typed):.0%}"


def relaxation(folder: Path, collection: Collection, url: str) -> Iterator[str]:
    for mode, operator in (("off", "or"), ("off", "and"), ("auto", "and")):
        yield f"{quality(collection, run(url, collection.topics, mode, operator=operator)):.3f}"
    foreign = load_collection(folder.with_name(UNRELATED[folder.name])).topics
    empty = {topic: foreign[topic] for topic in nothing(run(url, foreign, "off", operator="and"))}
    stayed = len(nothing(run(url, empty, "auto", operator="and"))) / len(empty)
    yield f"{stayed:.0%} of {len(empty)} ({UNRELATED[folder.name]})"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=UNRELATED, default=list(UNRELATED)[:5])
    arguments.add_argument("--strategy", choices=("spelling", "relaxation"))
    options = arguments.parse_args()
    headers = {
        spelling: ("Clean changed", "Clean", "Misspelled", "Fuzziness wins", "Spelling wins"),
        relaxation: ("or", "and", "and, auto", "Unrelated empty"),
    }
    with prepared(options, options.only) as (proxy, collections):
        for row, header in headers.items():
            if options.strategy in (None, row.__name__):
                rows = [
                    [name, *row(options.collections / name, each, f"{proxy}/{name}/_search")]
                    for name, each in collections.items()
                ]
                print_tables(Table(f"{row.__name__}, nDCG@10", ("Collection", *header), rows))


if __name__ == "__main__":
    main()
