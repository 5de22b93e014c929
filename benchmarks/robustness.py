"""How much of `auto`'s gain is left under a narrow filter, and with a stale snapshot.

Run it after benchmarks.quality, which leaves a held-out model for each collection in the state.
"""

import asyncio
import random
import shutil
import tempfile
import zlib
from collections import defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.bench import TEN, Bench, ask, bench, ndcg, parser, patient
from benchmarks.serving import serving
from qd_middleware.datasets.collection import Collection
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.http.offline import client
from qd_middleware.indexing.loading import index_documents
from qd_middleware.indexing.warming import warm_index
from qd_middleware.reporting.table import Table, print_tables
from qd_middleware.util.json_types import Json

_CHANGED = 0.1
_QUERIES = 150

Means = tuple[float, float]
"""The mean nDCG@10 before and after."""


def gain(
    url: str, name: str, collection: Collection, filters: dict[str, Json] | None = None
) -> Means:
    before, after = (
        ndcg(
            collection,
            {t: a.ids for t, a in ask(url, name, collection.topics, mode, filters).items()},
        )
        for mode in ("off", "auto")
    )
    return before.mean(), after.mean()


def filtered_gain(url: str, name: str, collection: Collection, parts: int) -> Means:
    """Documents fall into parts by a hash. Each query gets a part that holds a relevant one."""
    members, part_of = defaultdict(set), {}
    for document in collection.documents():
        part_of[document.id] = zlib.crc32(document.id.encode()) % parts
        members[part_of[document.id]].add(document.id)
    chance, qrels, filters = random.Random(0), {}, {}
    for topic in collection.topics:
        grades = collection.qrels[topic]
        if relevant := [id for id, grade in grades.items() if grade > 0 and id in part_of]:
            kept = members[part_of[chance.choice(relevant)]]
            qrels[topic] = {id: grade for id, grade in grades.items() if id in kept}
            filters[topic] = {"ids": {"values": sorted(kept)}}
    topics = {topic: collection.topics[topic] for topic in qrels}
    return gain(url, name, replace(collection, topics=topics, qrels=qrels), filters)


def make_stale(prepared: Bench, name: str, state: Path) -> None:
    """Put in `state` the snapshot of an earlier index: a twentieth absent, and as many unlike."""
    documents, chance = list(prepared.collections[name].documents()), random.Random(0)
    earlier = [
        each if draw >= _CHANGED else msgspec.structs.replace(chance.choice(documents), id=each.id)
        for each in documents
        if (draw := chance.random()) >= _CHANGED / 2
    ]
    settings = msgspec.structs.replace(prepared.settings, state=str(state))
    scratch, profiles = f"qd-stale-{name}", Profiles(settings)
    index_documents(settings.upstream, scratch, earlier)
    try:
        asyncio.run(warm_index(settings, scratch))
    finally:
        client(settings.upstream).indices.delete(index=scratch)
    shutil.rmtree(profiles.snapshot_folder(name))
    profiles.snapshot_folder(scratch).rename(profiles.snapshot_folder(name))


def measure(prepared: Bench) -> Table:
    sampled = {
        name: replace(each, topics=dict(islice(each.topics.items(), _QUERIES)))
        for name, each in prepared.collections.items()
    }
    rows, config = defaultdict(list), patient(TEN)
    with tempfile.TemporaryDirectory() as folder:
        fresh = shutil.ignore_patterns("decisions*")
        state = shutil.copytree(prepared.state, Path(folder, "state"), ignore=fresh)
        with serving(prepared.upstream, state=state, config=config) as proxy:
            for name in TEN:
                collection = sampled[name]
                rows["As warmed"].append(gain(proxy.url, name, collection))
                for parts in (10, 100):
                    label = f"A filter keeps {1 / parts:.0%}"
                    rows[label].append(filtered_gain(proxy.url, name, collection, parts))
        for name in TEN:
            make_stale(prepared, name, state)
        shutil.rmtree(state / "cache")
        with serving(prepared.upstream, state=state, config=config) as proxy:
            label = f"{_CHANGED:.0%} changed since the snapshot"
            rows[label] = [gain(proxy.url, name, sampled[name]) for name in TEN]
    cells = []
    for label, means in rows.items():
        before, after = np.transpose(means)
        gains, closed = after / before - 1, np.mean((after - before) / (1 - before))
        changes = (f"{each:+.1%}" for each in (*gains, gains.mean()))
        cells.append([label, *changes, f"{before.mean():.3f}", f"{closed:.0%}"])
    header = ["", *TEN, "mean", "BM25", "of the way to 1"]
    return Table("Change in nDCG@10 under `auto`", header, cells)


def main() -> None:
    with bench(parser(__doc__).parse_args()) as prepared:
        print_tables(measure(prepared))


if __name__ == "__main__":
    main()
