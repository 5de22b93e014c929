"""What the rows share: an engine with the collections on it, their queries, and a timed caller."""

import asyncio
import random
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from elasticsearch import helpers

from benchmarks.serving import Serving, index_tables, serving
from qd_middleware.config.settings import IndexSettings, Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.collection import Collection
from qd_middleware.difficulty.model import Model
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.http.messages import Reply, Request, header
from qd_middleware.http.offline import checked, client, search_request
from qd_middleware.http.upstream import Upstream
from qd_middleware.indexing.loading import mappings as collection_mappings
from qd_middleware.indexing.warming import warm_index
from qd_middleware.util.json_types import Json

_MAPPINGS = collection_mappings()


@dataclass(frozen=True)
class Line:
    path: str
    proxy: str
    reference: str
    result: str
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Query:
    index: str
    topic: str
    text: str

    def body(self, **more: object) -> Json:
        return {"query": {"match": {"text": self.text}}, **more}

    def request(self, **more: object) -> Request:
        return search_request(self.index, self.body(**more))


@dataclass(frozen=True)
class Timed:
    reply: Reply
    ms: float

    @property
    def rescued(self) -> bool:
        return header(self.reply.headers, "x-qd-route") not in (None, "pass")

    @property
    def reason(self) -> str | None:
        return header(self.reply.headers, "x-qd-reason")

    @property
    def hits(self) -> list[Json]:
        return list(checked(self.reply)["hits"]["hits"])


class Caller(Upstream):
    def __init__(self, url: str) -> None:
        super().__init__(UpstreamSettings((url,), max_connections=10_000))

    async def timed(self, request: Request) -> Timed:
        started = time.perf_counter()
        reply = await self.send(request)
        return Timed(reply, (time.perf_counter() - started) * 1000)


@dataclass(frozen=True)
class Rig:
    upstream: str
    state: Path
    """Holds every document's vector."""
    collections: dict[str, Collection]
    """By the name of the index."""
    queries: list[Query]
    """Each once, in a seeded order that mixes the collections."""
    seconds: float
    """The length of each spell of load."""
    window: int = IndexSettings().window
    beside: str | None = None
    """A commit whose relaying is compared with today's."""

    @contextmanager
    def serve(self, warm: bool = True, config: str = "") -> Iterator[Serving]:
        """A new proxy with default settings, which remembers no decision yet."""
        with tempfile.TemporaryDirectory() as folder:
            left_out = shutil.ignore_patterns(
                "decisions*", *(() if warm else ("vectors*", "snapshot"))
            )
            state = shutil.copytree(self.state, Path(folder, "state"), ignore=left_out)
            config += "\n" + index_tables(self.collections, self.window)
            with serving(self.upstream, state=state, config=config) as proxy:
                yield proxy

    @asynccontextmanager
    async def calling(self, warm: bool = True) -> AsyncIterator[Caller]:
        with self.serve(warm) as proxy:
            async with Caller(proxy.url) as caller:
                yield caller

    @contextmanager
    def relay(self) -> Iterator[Serving]:
        """A proxy that names none of the indices, and so relays every search."""
        with serving(self.upstream, "--index", "qd-none-*") as proxy:
            yield proxy

    async def searches(self, engine: Caller) -> int:
        """How many searches the indices have run, by the engine's own count."""
        names = ",".join(self.collections)
        target = f"/{names}/_stats/search?filter_path=_all.total.search.query_total"
        stats = checked(await engine.send(Request("GET", target)))
        return int(stats["_all"]["total"]["search"]["query_total"])


async def engine_cpu_ms(engine: Caller) -> int:
    await asyncio.sleep(1.1)  # The engine caches this figure for a second.
    nodes = checked(await engine.send(Request("GET", "/_nodes/stats/process")))["nodes"]
    return sum(node["process"]["cpu"]["total_in_millis"] for node in nodes.values())


@asynccontextmanager
async def watching_memory(proxy: Serving) -> AsyncIterator[list[float]]:
    """The worker's resident megabytes, sampled for the length of the block."""
    [worker] = psutil.Process(proxy.process.pid).children()
    sizes = [worker.memory_info().rss / 2**20]

    async def sample() -> None:
        while True:
            await asyncio.sleep(0.02)
            sizes.append(worker.memory_info().rss / 2**20)

    sampler = asyncio.create_task(sample())
    try:
        yield sizes
    finally:
        sampler.cancel()


@contextmanager
def scratch_index(upstream: str, mappings: Json = _MAPPINGS) -> Iterator[str]:
    name = f"qd-overhead-{uuid.uuid4().hex[:8]}"
    with client(UpstreamSettings((upstream,))) as cluster:
        settings = {"number_of_shards": 1, "number_of_replicas": 0}
        cluster.indices.create(index=name, mappings=mappings, settings=settings)
        try:
            yield name
        finally:
            cluster.indices.delete(index=name)


@contextmanager
def open_rig(
    upstream: str, collections: Sequence[Collection], state: Path, seconds: float, most: int | None
) -> Iterator[Rig]:
    """Index and warm each collection, with a made-up `year` to facet on."""
    settings = Settings(str(state), upstream=UpstreamSettings((upstream,)))
    profiles = Profiles(settings)
    with ExitStack() as stack, client(settings.upstream) as cluster:
        indexed = {stack.enter_context(scratch_index(upstream)): each for each in collections}
        for name, collection in indexed.items():
            actions = (
                {"_id": document.id, "_source": document.source() | {"year": 2000 + n % 25}}
                for n, document in enumerate(collection.documents())
            )
            helpers.bulk(cluster, actions, index=name)
            cluster.indices.forcemerge(index=name, max_num_segments=1)
            cluster.indices.refresh(index=name)
            if (saved := profiles.path(collection.name, Model).parent).exists():
                shutil.copytree(saved, profiles.path(name, Model).parent)
            asyncio.run(warm_index(settings.naming(name), name))
            print(f"{collection.name}: {profiles.of(name).model.about}", file=sys.stderr)
        distinct = {
            (name, text): Query(name, topic, text)
            for name, collection in indexed.items()
            for topic, text in collection.topics.items()
        }
        queries = random.Random(0).sample(list(distinct.values()), len(distinct))
        yield Rig(upstream, state, indexed, queries[:most], seconds)
