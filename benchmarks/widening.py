"""Spelling and relaxation against their baselines, over HTTP through `qd serve`."""

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import NamedTuple

import urllib3

from benchmarks.bench import BENCHMARK, Bench, bench, parser
from benchmarks.serving import serving
from qd_middleware.datasets.topics import read_topics
from qd_middleware.evaluation.measures import Scorer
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


def run(url: str, topics: Mapping[str, str], mode: str, **options: str) -> dict[str, Found]:
    def search(text: str) -> Found:
        body = {"query": {"match": {"text": {"query": text, **options}}}, "_source": False}
        reply = urllib3.request("POST", url, json=body, headers={"X-QD-Mode": mode}, timeout=60)
        hits = reply.json()["hits"]["hits"]
        return Found([hit["_id"] for hit in hits], reply.headers.get("X-QD-Route", "pass"))

    return {topic: search(text) for topic, text in topics.items()}


def quality(prepared: Bench, name: str, found: Mapping[str, Found]) -> float:
    scorer = Scorer(prepared.collections[name].qrels)
    scores = scorer.score({topic: each.ids for topic, each in found.items()})["nDCG@10"]
    return fmean(scores[topic] for topic in found)


def spelling(prepared: Bench, name: str, url: str) -> Iterator[str]:
    topics = prepared.collections[name].topics
    changed = sum(each.route != "pass" for each in run(url, topics, "spelling").values())
    yield from (name, f"{changed} of {len(topics)}")
    path = prepared.folder / name / "queries-misspelled.jsonl"
    if not path.exists():
        yield from [""] * 4
        return
    typos = {topic: text for topic, text in read_topics(path, None).items() if topic in topics}
    clean = quality(prepared, name, run(url, {topic: topics[topic] for topic in typos}, "off"))
    typed = quality(prepared, name, run(url, typos, "off"))
    yield from (f"{clean:.3f}", f"{typed:.3f}")
    for found in (run(url, typos, "off", fuzziness="AUTO"), run(url, typos, "spelling")):
        yield f"{(quality(prepared, name, found) - typed) / (clean - typed):.0%}"


def relaxation(prepared: Bench, name: str, url: str) -> Iterator[str]:
    topics = prepared.collections[name].topics
    plain = run(url, topics, "off")
    strict, alone, routed = (
        run(url, topics, mode, operator="and") for mode in ("off", "relaxation", "auto")
    )
    yield name
    yield from (f"{quality(prepared, name, each):.3f}" for each in (plain, strict, alone, routed))
    full = {topic: set(each.ids) for topic, each in strict.items() if 0 < len(each.ids) < 10}
    first = sum(set(routed[topic].ids[: len(ids)]) == ids for topic, ids in full.items())
    yield f"{first} of {len(full)}"
    foreign = prepared.collections[UNRELATED[name]].topics
    asked = run(url, foreign, "off", operator="and")
    empty = {topic: foreign[topic] for topic, each in asked.items() if not each.ids}
    stayed = fmean(not each.ids for each in run(url, empty, "auto", operator="and").values())
    yield f"{stayed:.0%} of {len(empty)} ({UNRELATED[name]})"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=UNRELATED, default=BENCHMARK)
    arguments.add_argument("--strategy", choices=("spelling", "relaxation"))
    options = arguments.parse_args()
    headers = {
        spelling: ("Clean changed", "Clean", "Misspelled", "Fuzziness wins", "Spelling wins"),
        relaxation: ("or", "and", "Relaxed", "Routed", "Full matches first", "Unrelated empty"),
    }
    with (
        bench(options) as prepared,
        serving(prepared.upstream, state=prepared.state, config=CONFIG) as proxy,
    ):
        for row, header in headers.items():
            if options.strategy in (None, row.__name__):
                urls = {name: f"{proxy.url}/{name}/_search" for name in options.only}
                rows = [list(row(prepared, name, url)) for name, url in urls.items()]
                print_tables(Table(f"{row.__name__}, nDCG@10", ("Collection", *header), rows))


if __name__ == "__main__":
    main()
