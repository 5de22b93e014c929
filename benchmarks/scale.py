"""Added latency, worker memory and the snapshot's cost as an index grows.

    python -m benchmarks.scale DATA --upstream URL [--documents 100000 1000000]

DATA holds logs/*.tsv and collections/*/ (BEIR folders). Documents are generated from their word
frequencies, on three shards, into indices that later runs reuse. The queries are the logs' own.

Embedding a million documents would take hours. So the cache is filled with sums of the words' own
vectors, and `qd warm` builds the snapshot from those. Decisions and term statistics start
cold, in the proxy and in the engine's request cache.
"""

import argparse
import asyncio
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import uvloop
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.serving import serving
from qd_middleware.cache.factory import open_shared
from qd_middleware.config.settings import Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.collection import load_documents
from qd_middleware.datasets.documents import Document
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.embedding.embedder import Embedder, quantized, unpack
from qd_middleware.http.messages import Reply, Request, header
from qd_middleware.http.offline import checked, client, search_request
from qd_middleware.http.upstream import Upstream
from qd_middleware.indexing.loading import index_documents
from qd_middleware.replay.log import query_texts
from qd_middleware.reporting.table import Table, print_tables
from qd_middleware.snapshot.snapshot import Snapshot
from qd_middleware.text.words import words
from qd_middleware.util.processes import tethered
from qd_middleware.util.progress import counting

WORDS_PER_DOCUMENT = 24
RARE_SHARE = 0.02
BLOCK = 10_000
EMBEDDED_WORDS = 5_000
FOLLOW_PATIENCE = 60


def frequencies(data: Path, queries: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Words and their shares: half as in prose, and half as in the logs, so that queries match."""
    prose: Counter[str] = Counter()
    for folder in sorted(data.glob("collections/*/")):
        for document in islice(load_documents(folder), 2000):
            prose.update(words(document.text))
    asked = Counter(word for query in queries for word in words(query))
    vocabulary = sorted(prose.keys() | asked.keys())
    counts = np.array(
        [[source[word] for word in vocabulary] for source in (prose, asked) if source]
    )
    return np.array(vocabulary, object), (counts / counts.sum(axis=1, keepdims=True)).mean(axis=0)


def generate(vocabulary: np.ndarray, shares: np.ndarray, size: int) -> Iterator[Document]:
    """Words are drawn independently. A tail of made-up ones keeps the vocabulary growing."""
    generator = np.random.default_rng(0)
    for start in range(0, size, BLOCK):
        lengths = 1 + generator.poisson(WORDS_PER_DOCUMENT - 1, min(BLOCK, size - start))
        drawn = generator.choice(vocabulary, lengths.sum(), p=shares)
        rare = np.flatnonzero(generator.random(len(drawn)) < RARE_SHARE)
        drawn[rare] = [f"x{rank:x}" for rank in generator.zipf(1.1, len(rare)) % 16**6]
        for number, row in enumerate(np.split(drawn, lengths.cumsum()[:-1]), start):
            yield Document(str(number), "", " ".join(row))


def ensure_index(settings: Settings, index: str, size: int, data: Path, queries: list[str]) -> None:
    with client(settings.upstream) as cluster:
        if cluster.indices.exists(index=index):
            if cluster.count(index=index)["count"] == size:
                return
            cluster.indices.delete(index=index)
    documents = generate(*frequencies(data, queries), size)
    with counting(f"Generating {index}", size) as advance:
        index_documents(settings.upstream, index, documents, shards=3, advance=advance)


async def fill_cache(settings: Settings, documents: Iterator[Document]) -> None:
    """A document's vector is the sum of its words' real ones. Only common words have one."""
    embedder, table, places = Embedder(settings.embedder), None, {}
    async with open_shared(settings.cache, settings.state_folder, 30) as store:
        while texts := [document.text for document in islice(documents, BLOCK)]:
            if table is None:
                common = Counter(" ".join(texts).split()).most_common(EMBEDDED_WORDS)
                places = {word: place for place, (word, _) in enumerate(common)}
                table = unpack(embedder.documents([*places]))
                table -= table.mean(axis=0)
            counts = CountVectorizer(analyzer=str.split, vocabulary=places, binary=True)
            vectors = quantized(counts.transform(texts).astype(np.float32) @ table)
            keys = map(embedder.key, texts)
            await store.keep_vectors(dict(zip(keys, map(bytes, vectors), strict=True)))


def own_megabytes(process: psutil.Process) -> float:
    """Resident memory less the state's mapped files, which are shared and can be dropped."""
    maps = process.memory_maps()
    return sum(m.rss for m in maps if "/indices/" not in m.path and "/cache/" not in m.path) / 2**20


def warm_command(settings: Settings, index: str) -> list[str]:
    options = ["--upstream", settings.upstream.urls[0], "--state", str(settings.state_folder)]
    return [sys.executable, "-m", "qd_middleware", "warm", "--index", index, *options]


def build(settings: Settings, index: str) -> dict[str, str]:
    peak, seconds = 0.0, 0.0
    with psutil.Popen(warm_command(settings, index), stdout=sys.stderr) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak, seconds = (
                    max(peak, own_megabytes(process)),
                    sum(process.cpu_times()[:2]) or seconds,
                )
            time.sleep(0.5)
    if process.returncode:
        sys.exit("qd warm failed.")
    files = Profiles(settings).snapshot_folder(index).glob("*/*")
    return {
        "qd warm with cached vectors, CPU seconds": f"{seconds:.0f}",
        "qd warm, peak MB": f"{peak:.0f}",
        "Snapshot, MB": f"{sum(path.stat().st_size for path in files) / 2**20:.0f}",
    }


def follow(settings: Settings, index: str) -> dict[str, str]:
    """From a write until the published snapshot holds it. A worker looks for one every second."""
    folder, text = Profiles(settings).snapshot_folder(index), f"written at {time.time()}"
    with (
        client(settings.upstream) as cluster,
        tethered([*warm_command(settings, index), "--follow"], stdout=subprocess.PIPE) as follower,
    ):
        follower.stdout.readline()
        snapshot, started = Snapshot.open(folder), time.monotonic()
        cluster.index(index=index, id="late", document={"text": text})
        try:
            while not (snapshot := Snapshot.open(folder, snapshot)).find(index, "late", text):
                if time.monotonic() - started > FOLLOW_PATIENCE:
                    sys.exit("The change did not reach the snapshot.")
                time.sleep(0.2)
            return {"Seconds until --follow has a change": f"{time.monotonic() - started:.0f}"}
        finally:
            cluster.delete(index=index, id="late", refresh=True)


async def timed(url: str, requests: list[Request]) -> tuple[np.ndarray, list[Reply]]:
    """Milliseconds for each request, one at a time."""
    times, replies = [], []
    async with Upstream(UpstreamSettings((url,))) as server:
        for request in requests:
            started = time.perf_counter()
            replies.append(await server.send(request))
            times.append(1000 * (time.perf_counter() - started))
            checked(replies[-1])
    return np.array(times), replies


def measure(settings: Settings, index: str, texts: list[str]) -> dict[str, str]:
    url, state = settings.upstream.urls[0], settings.state_folder
    requests = [search_request(index, {"query": {"match": {"text": text}}}) for text in texts]
    uvloop.run(timed(url, requests))
    direct, _ = uvloop.run(timed(url, requests))
    with client(settings.upstream) as cluster:
        cluster.indices.clear_cache(index=index, request=True, query=True)
    with serving(url, "--index", index, state=state) as proxy:
        [worker] = psutil.Process(proxy.process.pid).children()
        idle = sum(worker.cpu_times()[:2])
        proxied, replies = uvloop.run(timed(proxy.url, requests))
        cpu = sum(worker.cpu_times()[:2]) - idle
        memory = own_megabytes(worker)
    rescued = np.array([header(reply.headers, "x-qd-route") != "pass" for reply in replies])
    late = np.mean([header(reply.headers, "x-qd-reason") == "deadline" for reply in replies])
    added = proxied - direct
    return {
        "Direct, median ms": f"{np.median(direct):.1f}",
        "Added, median ms": f"{np.median(added):.1f}",
        "Added, 95th percentile ms": f"{np.percentile(added, 95):.1f}",
        "Rescued": f"{rescued.mean():.0%}",
        "Past the deadline": f"{late:.1%}",
        "Worker CPU, ms a search": f"{1000 * cpu / len(requests):.1f}",
        "Worker MB, beside the snapshot": f"{memory:.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--upstream", required=True)
    parser.add_argument("--documents", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--queries", type=int, default=150)
    options = parser.parse_args()
    logs = sorted(options.data.glob("logs/*.tsv"))
    if not (logged := [text for log in logs for text in query_texts(log)]):
        parser.error(f"no queries in {options.data}/logs/*.tsv")
    distinct = sorted(set(logged))
    texts = random.Random(0).sample(distinct, min(options.queries, len(distinct)))
    columns = []
    for size in options.documents:
        with tempfile.TemporaryDirectory() as state:
            index = f"qd-scale-{size}"
            upstream = UpstreamSettings((options.upstream,))
            settings = Settings(state=state, upstream=upstream).naming(index)
            ensure_index(settings, index, size, options.data, logged)
            asyncio.run(fill_cache(settings, generate(*frequencies(options.data, logged), size)))
            built = build(settings, index)
            columns.append(measure(settings, index, texts) | built | follow(settings, index))
    rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    header_row = ("Documents", *(f"{size:,}" for size in options.documents))
    print_tables(Table(f"{len(texts)} distinct logged queries, one at a time", header_row, rows))


if __name__ == "__main__":
    main()
