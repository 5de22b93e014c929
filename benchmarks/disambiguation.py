"""Measure `disambiguation` over HTTP, on two collections merged into one index.

    python -m benchmarks.disambiguation COLLECTIONS --upstream URL --state DIR

A polysemous word that both collections use stands for a word with two senses. With context, a
query is that word and its one or two nearest neighbours in a topic, judged by the topic's qrels.
Without, it is the word alone. DIR must hold the collections' vectors (`qd warm`), and
`--ordinary` names collections that are indexed under their own names.
"""

import argparse
import json
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from urllib.parse import unquote

import urllib3

from benchmarks.serving import serving
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.collection import Collection, load_collection
from qd_middleware.datasets.documents import Document
from qd_middleware.evaluation.measures import Scorer
from qd_middleware.evaluation.significance import paired_t_test
from qd_middleware.http.offline import client
from qd_middleware.indexing.loading import index_documents
from qd_middleware.reporting.table import Table, print_tables
from qd_middleware.text import wordnet
from qd_middleware.text.languages import ENGLISH

# None of these pairs had a part in setting the strategy's constants.
PAIRS = ("vaswani+nfcorpus", "cranfield+time", "cisi+med", "vaswani+scifact")
FEWEST_DOCUMENTS = 10
# Quality is what is measured, so a busy machine must not turn a rescue into a fallback.
CONFIG = '[index."*"]\ndeadline_ms = 10000\n'
COMPARISONS = (("off", "disambiguation"), ("always", "always, with X-QD-Senses"))


class Found(NamedTuple):
    ids: list[str]
    acted: bool
    follow_ups: list[str]


class Client(NamedTuple):
    url: str
    index: str

    def search(self, text: str, system: str, size: int = 10) -> Found:
        mode, _, senses = system.partition(", ")
        headers = {"X-QD-Mode": mode}
        if senses or mode == "disambiguation":
            headers["X-QD-Senses"] = "true"
        body = {"query": {"match": {"text": text}}, "size": size, "_source": False}
        target = f"{self.url}/{self.index}/_search"
        reply = urllib3.request("POST", target, json=body, headers=headers, timeout=60)
        choices = json.loads(unquote(reply.headers.get("X-QD-Senses", "[]")))
        return Found(
            [hit["_id"] for hit in reply.json()["hits"]["hits"]],
            "disambiguation" in reply.headers.get("X-QD-Route", ""),
            [choice["query"] for choice in choices],
        )


def with_context(pair: Sequence[Collection]) -> tuple[Collection, set[str]]:
    """Two short queries for each topic that has a shared word, and those words."""
    first, second = (
        Counter(
            s
            for d in each.documents()
            for s in set(map(ENGLISH.stem, ENGLISH.content_words(d.source()["text"])))
        )
        for each in pair
    )

    def evenness(word: str) -> float:
        fewer, more = sorted((first[ENGLISH.stem(word)], second[ENGLISH.stem(word)]))
        is_noun = "n" in dict(wordnet.base_forms(word))
        shared = fewer >= FEWEST_DOCUMENTS and is_noun and wordnet.senses(word) > 1
        return fewer / more if shared else 0

    topics, qrels, shared = {}, {}, set()
    for collection in pair:
        for topic, text in collection.topics.items():
            words = list(dict.fromkeys(ENGLISH.content_words(text)))
            word = max(words, key=evenness)
            if not evenness(word) or len(words) < 2:
                continue
            shared.add(word)
            nearest = sorted(words, key=lambda other: abs(words.index(other) - words.index(word)))
            for length in range(2, min(3, len(words)) + 1):
                id = f"{collection.name}/{topic}/{length}"
                topics[id] = " ".join(sorted(nearest[:length], key=words.index))
                grades = collection.qrels[topic]
                qrels[id] = {f"{collection.name}/{each}": grades[each] for each in grades}
    return Collection("+".join(each.name for each in pair), topics, qrels), shared


@contextmanager
def merged(upstream: str, pair: Sequence[Collection]) -> Iterator[str]:
    settings, index = UpstreamSettings(urls=(upstream,)), f"qd-merged-{uuid.uuid4().hex[:8]}"
    documents = (
        Document(f"{each.name}/{document.id}", document.title, document.text)
        for each in pair
        for document in each.documents()
    )
    index_documents(settings, index, documents)
    try:
        yield index
    finally:
        with client(settings) as cluster:
            cluster.indices.delete(index=index)


def compare(proxy: Client, queries: Collection) -> Iterator[tuple[str, ...]]:
    scorer = Scorer(queries.qrels)
    for systems in COMPARISONS:
        found = [
            {id: proxy.search(q, each) for id, q in queries.topics.items()} for each in systems
        ]
        before, after = (
            scorer.score({id: each.ids for id, each in run.items()})["nDCG@10"] for run in found
        )
        # The two queries made from one topic are not independent, so they are tested as one.
        by_topic: dict[str, list[float]] = {}
        for id in before:
            by_topic.setdefault(id.rpartition("/")[0] or id, []).append(after[id] - before[id])
        yield (
            queries.name,
            f"{systems[1]} against {systems[0]}",
            str(len(before)),
            f"{fmean(each.acted for each in found[1].values()):.0%}",
            f"{fmean(before.values()):.4f}",
            f"{fmean(after.values()):.4f}",
            f"{sum(after.values()) / sum(before.values()) - 1:+.1%}",
            f"{paired_t_test([fmean(each) for each in by_topic.values()]):.4f}",
            f"{fmean(after[id] < before[id] - 0.1 for id in before):.1%}",
        )


def without_context(proxy: Client, name: str, words: set[str]) -> tuple[str, ...]:
    """Over the words for which each collection has a tenth or more of the first pass."""
    rows = []
    for word in sorted(words):
        first_pass = proxy.search(word, "off", size=100).ids
        sizes = _sources(first_pass)
        if len(sizes) == 2 and min(sizes.values()) >= len(first_pass) / 10:
            found = proxy.search(word, "disambiguation")
            leads = [_sources(proxy.search(each, "off").ids) for each in found.follow_ups]
            reached = {source for lead in leads for source in lead if lead[source] >= 7}
            both_shown = (len(_sources(ids)) == 2 for ids in (first_pass[:5], found.ids[:5]))
            rows.append((len(reached) == 2, *both_shown))
    return (name, str(len(rows)), *(f"{fmean(column):.0%}" for column in zip(*rows, strict=True)))


def _sources(ids: Sequence[str]) -> Counter[str]:
    return Counter(id.partition("/")[0] for id in ids)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collections", type=Path)
    parser.add_argument("--upstream", required=True)
    parser.add_argument("--state", required=True)
    parser.add_argument("--pairs", nargs="*", default=PAIRS)
    parser.add_argument("--ordinary", nargs="*", default=[])
    options = parser.parse_args()
    context, alone, ordinary = [], [], []
    with serving(options.upstream, state=options.state, config=CONFIG) as proxy:
        for names in options.pairs:
            pair = [load_collection(options.collections / name) for name in names.split("+")]
            queries, words = with_context(pair)
            with merged(options.upstream, pair) as index:
                context += compare(Client(proxy.url, index), queries)
                alone.append(without_context(Client(proxy.url, index), names, words))
        for name in options.ordinary:
            ordinary += compare(
                Client(proxy.url, name), load_collection(options.collections / name)
            )
    header = ("Index", "Systems", "Queries", "Acted", "Before", "After", "Change", "p", "Harmed")
    offered = ("Index", "Words", "Both senses offered", "Both in the top 5, before", "After")
    grids = (
        Table("With context, nDCG@10", header, context, "p: paired t-test over topics.", labels=2),
        Table("Without context", offered, alone, "Offered: 7 of a follow-up's top 10 are its own."),
        Table("Ordinary collections, nDCG@10", header, ordinary, labels=2),
    )
    print_tables(*(grid for grid in grids if grid.rows))


if __name__ == "__main__":
    main()
