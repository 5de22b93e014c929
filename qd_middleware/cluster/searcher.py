"""Side requests: plain searches in the caller's name, within a deadline and a budget."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from qd_middleware.cluster.admission import Admission
from qd_middleware.cluster.latency import LatencyTracker
from qd_middleware.dsl.search import TextSearch
from qd_middleware.http.messages import Reply, Request, Transport, header
from qd_middleware.text.fields import document_text
from qd_middleware.util.errors import ClusterUnreachable, GiveUp
from qd_middleware.util.json_types import Json
from qd_middleware.util.ttl_cache import TTLCache

BUSY = (429, 503)
_PAUSE_SECONDS = 1.0
_MOST_SEARCHES = 16
_TRACKED = 100  # Counting no further lets the engine skip documents that cannot reach the top.
_COUNT_SECONDS = 300
_UNREADABLE = "probe_unreadable"
# Lucene dropped BM25's constant factor, k1 + 1. Elasticsearch keeps it, as OpenSearch did before 3.
_PLAIN_BM25 = re.compile(r"OpenSearch/(?![12]\.)")
_LEGACY_BM25 = 2.2


class Document(msgspec.Struct, frozen=True, gc=False):
    index: str
    id: str
    text: str


@dataclass(frozen=True)
class Pool:
    """The top hits of a query, best first."""

    documents: Sequence[Document]
    scores: NDArray[np.float64]
    total: int
    """Matching documents, counted up to 100."""


@dataclass(frozen=True)
class Layout:
    """How to fetch an index's pool."""

    fields: tuple[str, ...]
    window: int
    whole: bool
    """Documents hold little but these fields, so fetching them whole is quicker."""


class Cluster:
    """A transport, and what all searches learn through it."""

    def __init__(self, transport: Transport, pause: bool) -> None:
        self._transport = transport
        self._pause = _PAUSE_SECONDS if pause else 0.0
        self.load = Admission()
        self.pace = LatencyTracker()
        self._busy_until = 0.0
        self.score_unit = 1.0
        """What its BM25 scores are multiplied by, as the last reply's headers tell."""
        self.counts: TTLCache[bytes, int] = TTLCache(100_000, _COUNT_SECONDS)

    @property
    def busy(self) -> bool:
        """Whether it has just answered 429 or 503."""
        return time.monotonic() < self._busy_until

    async def send(self, request: Request, search: TextSearch | None = None) -> Reply:
        """Give `search` if the request is a caller's own, or a rewrite of it."""
        started = time.monotonic()
        reply = await self._transport.send(request)
        if reply.status in BUSY:
            self._busy_until = time.monotonic() + self._pause
        elif reply.status == 200:
            plain = _PLAIN_BM25.match(header(reply.headers, "x-opensearch-version") or "")
            self.score_unit = 1.0 if plain else _LEGACY_BM25
            if search and search.decorated:
                self.pace.note_search(search.index, time.monotonic() - started)
        return reply


class _Status(msgspec.Struct):
    failed: int = 0


class _Hit(msgspec.Struct):
    index: str = msgspec.field(name="_index")
    id: str = msgspec.field(name="_id")
    score: float | None = msgspec.field(name="_score", default=None)
    source: Json = msgspec.field(name="_source", default_factory=dict)


class _Total(msgspec.Struct):
    value: int = 0


class _Hits(msgspec.Struct):
    total: _Total = msgspec.field(default_factory=_Total)
    hits: list[_Hit] = []


class _Result(msgspec.Struct):
    hits: _Hits
    timed_out: bool = False
    shards: _Status = msgspec.field(name="_shards", default_factory=_Status)
    aggregations: Json = {}


T = TypeVar("T")


class Searcher:
    """Bound to one caller's credentials, index expression and routing.

    Every method raises `GiveUp` rather than return a partial or failed result.
    """

    def __init__(self, cluster: Cluster, search: TextSearch) -> None:
        self._cluster = cluster
        self._search = search
        self.deadline: float | None = None
        """By `time.monotonic`. None in offline runs."""
        self.sent = 0

    @property
    def score_unit(self) -> float:
        """Dividing the text's scores by this takes out boosts and the engine's own constant."""
        return self._cluster.score_unit * self._search.weight

    def admit(self) -> None:
        """Take a place among the rescues in progress, before any costly work."""
        if self.deadline is not None:
            self._cluster.load.admit(self)

    async def give_way(self) -> None:
        """Call it between spells of arithmetic, which would hold up every other request."""
        if self.deadline is not None:
            await self._cluster.load.give_way()

    def finish(self, late: bool) -> None:
        """Give up its place among the rescues in progress."""
        self._cluster.load.release(self, late)

    async def search(self, body: Json) -> Json:
        """Any search. The body must carry the caller's filters: see `visible`."""
        result: dict[str, Any] = _decode(await self._send(body), dict)
        _require_whole(result.get("timed_out", False), result.get("_shards", {}).get("failed", 0))
        return result

    def visible(self, query: Json) -> Json:
        """A query, held to what the caller's own filters allow."""
        return {"bool": {"must": query, "filter": self._search.filter_query}}

    async def probe(self, query: Json, layout: Layout) -> Pool:
        """The pool that a rescue reads."""
        started = time.monotonic()
        try:
            pool = await self.pool(query, layout.window, layout.fields, layout.whole)
        except GiveUp as error:
            if not layout.whole or str(error) != _UNREADABLE:
                raise
            # Unfiltered, `_source` comes as it was indexed, comments included.
            pool = await self.pool(query, layout.window, layout.fields)
        self._cluster.pace.note_probe(self._search.index, time.monotonic() - started)
        return pool

    async def pool(
        self, query: Json, size: int, fields: Sequence[str], whole: bool = False
    ) -> Pool:
        """The top hits, with their text. `whole` spares the engine filtering `_source`."""
        self.admit()
        body: Json = {"query": query, "size": size, "track_total_hits": _TRACKED}
        found = (await self._result({**body, "_source": whole or list(fields) or False})).hits
        documents = [Document(h.index, h.id, document_text(h.source, fields)) for h in found.hits]
        return Pool(documents, np.array([h.score or 0.0 for h in found.hits]), found.total.value)

    async def sample(self, size: int, fields: Sequence[str] = ()) -> list[Json]:
        """The `_source` of the first documents that the caller can see."""
        query = {"constant_score": {"filter": self._search.filter_query}}
        source = list(fields) or ["*"]  # Any filter makes the engine write `_source` as valid JSON.
        body = {"query": query, "size": size, "_source": source, "track_total_hits": False}
        return [hit.source for hit in (await self._result(body)).hits.hits]

    async def total(self, query: Json, up_to: int) -> int:
        body = {"query": query, "size": 0, "track_total_hits": max(up_to, 1)}
        return (await self._result(body)).hits.total.value

    async def counts(self, clauses: Sequence[Json]) -> list[int]:
        """How many of the caller's documents match each clause, over all shards, in one search.

        Counts are cached by the caller's scope and filters. Zeros are not, so that a word is known
        as soon as it is indexed.
        """
        keys = [self._key(clause) for clause in clauses]
        known = {key: self._cluster.counts.get(key) for key in keys}
        asked = {key: c for key, c in zip(keys, clauses, strict=True) if known[key] is None}
        if asked:
            # The aggregation tests every document that the query matches, so match only these.
            some = {"bool": {"should": list(asked.values()), "minimum_should_match": 1}}
            each = {"filters": {"filters": list(asked.values())}}
            body = {"query": self.visible(some), "size": 0, "aggs": {"each": each}}
            buckets = (await self._result(body)).aggregations.get("each", {}).get("buckets", ())
            if len(buckets) != len(asked):
                raise GiveUp("no_statistics")
            for key, bucket in zip(asked, buckets, strict=True):
                known[key] = count = bucket["doc_count"]
                if count:
                    self._cluster.counts.put(key, count)
        return [known[key] or 0 for key in keys]

    async def frequencies(self, words: Sequence[str]) -> list[int]:
        """Document frequencies in the searched fields, as their own analyzers read each word."""
        return await self.counts([self._search.word_query(word) for word in words])

    async def size(self) -> int:
        """How many documents the caller can see."""
        query = self._search.filter_query
        key = self._key({"size": query})
        if (size := self._cluster.counts.get(key)) is None:
            body = {"query": query, "size": 0, "track_total_hits": True}
            if size := (await self._result(body)).hits.total.value:
                self._cluster.counts.put(key, size)
        return size or 0

    def _key(self, clause: Json) -> bytes:
        filters = b"".join(sorted(self._search.filters))
        return self._search.scope + xxhash.xxh3_128_digest(filters + repr(clause).encode())

    async def _result(self, body: Json) -> _Result:
        result = _decode(await self._send(body), _Result)
        _require_whole(result.timed_out, result.shards.failed)
        return result

    async def _send(self, body: Json) -> bytes:
        if self._cluster.busy:
            raise GiveUp("cluster_busy")
        if self.deadline is not None and self.sent >= _MOST_SEARCHES:
            raise GiveUp("request_budget")
        self.sent += 1
        try:
            reply = await self._cluster.send(self._search.side_request(body))
        except ClusterUnreachable as error:
            raise GiveUp("cluster_unreachable") from error
        if reply.status != 200:
            raise GiveUp("cluster_busy" if reply.status in BUSY else "probe_refused")
        return reply.body


def _decode(body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except ValueError as error:
        raise GiveUp(_UNREADABLE) from error


def _require_whole(timed_out: bool, failed_shards: int) -> None:
    if timed_out or failed_shards:
        raise GiveUp("partial_results")
