"""Disambiguation over HTTP on AMBIENT, whose subtopics were judged by people.

`--labels` lists every choice. `--nist FILE` scores the text's own evidence against NIST's labels.
"""

import asyncio
import csv
import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import urllib3
from sklearn.metrics import roc_auc_score

from benchmarks.bench import TEN, ndcg, parser
from benchmarks.serving import serving
from qd_middleware.config.settings import IndexSettings, Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.collection import load_collection
from qd_middleware.http.offline import client
from qd_middleware.indexing.loading import index_documents
from qd_middleware.indexing.warming import warm_index
from qd_middleware.local.engine import local_engine
from qd_middleware.predictors.ambiguity import text_log_odds
from qd_middleware.reporting.table import Table, print_tables
from qd_middleware.text.languages import ENGLISH

AMBIENT = "ambient"
ALPHA = 0.5
LARGE_SENSE, JUDGED_SENSE, CONTEXT_WORDS = 5, 3, 3
# Quality is what is measured, so a busy machine must not turn a rescue into a fallback.
CONFIG = '[index."*"]\ndeadline_ms = 10000\n'
OTHERS = [name for name in IndexSettings().strategies if name != "disambiguation"]

Senses = Mapping[str, set[str]]
"""The documents of each subtopic."""


class Found(NamedTuple):
    ids: list[str]
    route: str
    choices: list[dict[str, str]]
    ms: float


def search(url: str, index: str, text: str, operator: str = "or", **headers: str) -> Found:
    body = {"query": {"match": {"text": {"query": text, "operator": operator}}}}
    headers = {f"X-QD-{name}": value for name, value in headers.items()}
    started = time.perf_counter()
    reply = urllib3.request(
        "POST", f"{url}/{index}/_search", json=body, headers=headers, timeout=60
    )
    return Found(
        [hit["_id"] for hit in reply.json()["hits"]["hits"]],
        reply.headers.get("X-QD-Route", "pass"),
        json.loads(unquote(reply.headers.get("X-QD-Senses", "[]"))),
        1000 * (time.perf_counter() - started),
    )


def alpha_ndcg(ids: Sequence[str], senses: Senses) -> float:
    """Clarke et al. (2008), at ten, against a greedy ideal."""

    def gain(document: str, above: Sequence[str]) -> float:
        own = (each for each in senses.values() if document in each)
        return sum((1 - ALPHA) ** len(each.intersection(above)) for each in own)

    def dcg(ranking: Sequence[str]) -> float:
        return sum(gain(d, ranking[:n]) / np.log2(n + 2) for n, d in enumerate(ranking[:10]))

    left, ideal = sorted(set().union(*senses.values())), list[str]()
    while left and len(ideal) < 10:
        ideal.append(max(left, key=lambda document: gain(document, ideal)))
        left.remove(ideal[-1])
    return dcg(ids) / dcg(ideal)


def subtopic_recall(ids: Sequence[str], senses: Senses) -> float:
    return fmean(not each.isdisjoint(ids[:10]) for each in senses.values())


class Ambient:
    def __init__(self, folder: Path) -> None:
        self.topics = load_collection(folder).topics
        self.senses: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        with (folder / "qrels" / "subtopics.tsv").open() as file:
            for topic, sense, document in list(csv.reader(file, delimiter="\t"))[1:]:
                self.senses[topic][sense].add(document)
        lines = (folder / "subtopics.jsonl").read_text().splitlines()
        self.descriptions = {each["_id"]: each["text"] for each in map(json.loads, lines)}

    def coverage(self, url: str, topics: Sequence[str], mode: str) -> Iterator[str]:
        runs = {t: search(url, AMBIENT, self.topics[t], Mode=mode).ids for t in topics}
        for measure in (alpha_ndcg, subtopic_recall):
            yield f"{fmean(measure(ids, self.senses[t]) for t, ids in runs.items()):.3f}"

    def reached(self, url: str, topics: Sequence[str], operator: str) -> str:
        """The large senses that most of some choice's top five hits belong to."""
        found = []
        for topic in topics:
            choices = search(url, AMBIENT, self.topics[topic], operator, Senses="true").choices
            tops = [search(url, AMBIENT, each["query"], operator).ids[:5] for each in choices]
            large = [each for each in self.senses[topic].values() if len(each) >= LARGE_SENSE]
            found += [any(len(s & {*top}) > len(top) / 2 for top in tops) for s in large]
        return f"{fmean(found):.0%} of {len(found)}"

    def in_context(self, url: str, topics: Sequence[str]) -> str:
        """The word and one of the first words of a sense's description, scored for that sense."""
        totals, discounts = Counter[str](), 1 / np.log2(np.arange(10) + 2)
        for topic in topics:
            word, asked = self.topics[topic], {*ENGLISH.content_words(self.topics[topic])}
            for sense, documents in self.senses[topic].items():
                described = dict.fromkeys(ENGLISH.content_words(self.descriptions[sense]))
                context = [w for w in described if w.isalpha() and w not in asked][:CONTEXT_WORDS]
                for other in context if len(documents) >= JUDGED_SENSE else ():
                    for mode in ("off", "auto"):
                        ids = search(url, AMBIENT, f"{word} {other}", Mode=mode).ids
                        gains = sum(
                            d * (id in documents) for d, id in zip(discounts, ids, strict=False)
                        )
                        totals[mode] += gains / discounts[: len(documents)].sum()
        return f"{totals['auto'] / totals['off'] - 1:+.1%}"


def ambient_table(url: str, ambient: Ambient) -> Table:
    every = sorted(ambient.topics, key=int)
    halves = {"Tuned on": every[0::2], "Held out": every[1::2], "All": every}
    rows = [
        [
            name,
            *ambient.coverage(url, topics, "off"),
            *ambient.coverage(url, topics, "auto"),
            *(ambient.reached(url, topics, operator) for operator in ("or", "and")),
            ambient.in_context(url, topics),
        ]
        for name, topics in halves.items()
    ]
    header = ["Topics", "BM25 alpha-nDCG", "recall", "auto alpha-nDCG", "recall"]
    return Table("AMBIENT", [*header, "Reached, or", "and", "With context"], rows)


def time_table(url: str, plain_url: str, ambient: Ambient) -> Table:
    """A new header makes each search a new decision, and a space a new reordering."""
    times = defaultdict(list)
    for spaces in range(1, 6):
        for word in ambient.topics.values():
            text = word + " " * spaces
            asked = {
                "relayed": search(url, AMBIENT, text, Mode="off"),
                "A rescue that reads text": search(
                    plain_url, AMBIENT, text, Mode="expansion,semantic"
                ),
                "Disambiguation": search(url, AMBIENT, text),
                "With choices": search(url, AMBIENT, text, Senses="true"),
            }
            if "disambiguation" in asked["Disambiguation"].route:
                for name, found in asked.items():
                    times[name].append(found.ms - asked["relayed"].ms)
    del times["relayed"]
    return Table(
        "Median time added", ["", "ms"], [[n, f"{median(t):.1f}"] for n, t in times.items()]
    )


def ordinary_table(url: str, plain_url: str, folder: Path, names: Sequence[str]) -> Table:
    rows = []
    for name in names:
        collection = load_collection(folder / name)
        topics = collection.topics
        runs = [{t: search(u, name, text) for t, text in topics.items()} for u in (plain_url, url)]
        off = {t: search(url, name, text, Mode="off") for t, text in topics.items()}
        base, without, with_it = (
            ndcg(collection, {t: found.ids for t, found in run.items()}).mean()
            for run in (off, *runs)
        )
        long = [text for text in topics.values() if len(text.split()) >= 3]
        offered = fmean([bool(search(url, name, text, Senses="true").choices) for text in long])
        flagged = fmean("disambiguation" in found.route for found in runs[1].values())
        rows.append(
            [name, f"{flagged:.1%}", f"{100 * (with_it - without) / base:+.2f}", f"{offered:.1%}"]
        )
    header = ["Collection", "Disambiguated", "Points of gain", "Choices, 3+ words"]
    return Table("Ordinary collections", header, rows)


def nist_table(path: Path) -> Table:
    with path.open(encoding="utf-8") as file:
        held_out = list(csv.DictReader(file, delimiter="\t"))[1::2]
    scores = [text_log_odds(ENGLISH.content_words(row["query"])) for row in held_out]
    auc = roc_auc_score([row["trec_type"] == "ambiguous" for row in held_out], scores)
    return Table(
        "NIST's Web topics, held-out half", ["Topics", "AUC"], [[str(len(held_out)), f"{auc:.2f}"]]
    )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--ordinary", nargs="*", default=TEN, help="default: the ten")
    arguments.add_argument("--labels", action="store_true")
    arguments.add_argument("--nist", type=Path, metavar="FILE")
    options = arguments.parse_args()
    with ExitStack() as stack:
        upstream = options.upstream or stack.enter_context(local_engine()).url
        names = [AMBIENT, *options.ordinary]
        settings = Settings(str(options.state), upstream=UpstreamSettings((upstream,))).naming(
            *names
        )
        for name in names:
            if not client(settings.upstream).indices.exists(index=name):
                documents = load_collection(options.collections / name).documents()
                index_documents(settings.upstream, name, documents)
            asyncio.run(warm_index(settings, name))
        ambient, plain = Ambient(options.collections / AMBIENT), f"{CONFIG}strategies = {OTHERS}\n"
        with (
            serving(upstream, state=options.state, config=CONFIG) as proxy,
            serving(upstream, state=options.state, config=plain) as without,
        ):
            print_tables(
                ambient_table(proxy.url, ambient), time_table(proxy.url, without.url, ambient)
            )
            print_tables(
                ordinary_table(proxy.url, without.url, options.collections, options.ordinary)
            )
            for word in ambient.topics.values() if options.labels else ():
                choices = search(proxy.url, AMBIENT, word, Senses="true").choices
                print(f"{word}: {'; '.join(choice['label'] for choice in choices)}")
    if options.nist:
        print_tables(nist_table(options.nist))


if __name__ == "__main__":
    main()
