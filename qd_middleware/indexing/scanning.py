"""Reading an index's documents: all of them, or those written since a checkpoint."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from elasticsearch import ApiError, Elasticsearch, TransportError, helpers

from qd_middleware.cluster.restrictions import Restrictions
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.offline import client, refusal
from qd_middleware.snapshot.manifest import Checkpoint
from qd_middleware.text.fields import document_text
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json

_MOST_INDICES = 10_000
_NOTHING_WRITTEN = -1
_OVERLAP = 100
"""Concurrent writes can become searchable out of order, so this many are read again."""
_SAMPLE = 20
_BATCH = 500
_WHOLE = ["*"]
"""Any filter on `_source` makes the engine write it as valid JSON."""


class Scanned(NamedTuple):
    index_name: str
    id: str
    heading: str
    text: str


class Scanner:
    """It needs no privilege but searching and scrolling.

    Documents are read as a search shows them, since a hit is looked up by that text. So they are
    asked for by the name that callers use, which decides the default search pipeline.
    """

    def __init__(self, cluster: Elasticsearch, index: str, fields: Sequence[str]) -> None:
        self._cluster = cluster
        self._index = index
        self.fields = list(fields)
        self.scrolls = ExitStack()
        """Closing it clears the scrolls that were left unfinished."""

    def everything(self, number: int = 1, of: int = 1) -> Generator[Scanned, None, None]:
        """All documents, or one of some slices of them."""
        return self._scan({"slice": {"id": number - 1, "max": of}} if of > 1 else {})

    def checkpoint(self) -> Checkpoint:
        """Take it before reading, so that what is written meanwhile is read again."""
        by_index = {"indices": {"terms": {"field": "_index", "size": _MOST_INDICES}}}
        found = self._search(self._index, size=0, aggs=by_index)
        names = sorted(bucket["key"] for bucket in found["aggregations"]["indices"]["buckets"])
        return {
            name: [
                self._last_write(name, shard)
                for shard in range(self._search(name, size=0)["_shards"]["total"])
            ]
            for name in names
        }

    def changes(self, since: Checkpoint, until: Checkpoint) -> Generator[Scanned, None, None]:
        for name, shard, last in _moved(since, until):
            query = _written(name, gt=last - _OVERLAP)
            yield from self._scan({"query": query}, preference=f"_shards:{shard}")

    def unchanged_sample(self, since: Checkpoint, until: Checkpoint) -> list[Scanned]:
        """Some documents that `since` covers, from the shards that have been written to."""
        return [
            self._scanned(hit)
            for name, shard, last in _moved(since, until)
            for hit in self._search(
                self._index,
                query=_written(name, lte=last),
                size=min(_SAMPLE, self._batch),
                source=_WHOLE,
                preference=f"_shards:{shard}",
            )["hits"]["hits"]
        ]

    def count(self) -> int:
        found = self._search(self._index, size=0, track_total_hits=True)
        return int(found["hits"]["total"]["value"])

    def _last_write(self, name: str, shard: int) -> int:
        last = {"last": {"max": {"field": "_seq_no"}}}
        found = self._search(name, size=0, aggs=last, preference=f"_shards:{shard}")
        value = found["aggregations"]["last"]["value"]
        return _NOTHING_WRITTEN if value is None else int(value)

    def _search(self, index: str, **options: Any) -> Json:
        found = self._cluster.search(index=index, allow_partial_search_results=False, **options)
        return dict(found.body)

    @cached_property
    def _batch(self) -> int:
        """How many documents a scroll may fetch at once."""
        try:
            self._search(self._index, query={"match_none": {}}, size=_BATCH)
        except ApiError as error:
            return Restrictions().learning(str(error.body).encode()).window or _BATCH
        return _BATCH

    @cached_property
    def _is_rewritten(self) -> bool:
        """Whether a scroll for the fields gives other text than a search shows.

        A search pipeline rewrites only a scroll's first page, and sees only the fields asked for.
        """
        size = min(_SAMPLE, self._batch)
        try:
            with closing(self._scroll({"_source": self.fields}, size)) as scrolled:
                pages = [[*islice(scrolled, size)] for _ in range(2)]
        except ApiError as error:
            if Restrictions().learning(str(error.body).encode()).filters_source:
                raise
            return True
        return any({*page} != {*self._as_shown(page)} for page in pages)

    def _scan(self, body: Json, **options: Any) -> Generator[Scanned, None, None]:
        body = body | {"_source": _WHOLE if self._is_rewritten else self.fields}
        scrolled = self.scrolls.enter_context(closing(self._scroll(body, self._batch, **options)))
        if not self._is_rewritten:
            yield from scrolled
        while page := [*islice(scrolled, self._batch)]:
            yield from self._as_shown(page)

    def _scroll(self, body: Json, size: int, **options: Any) -> Generator[Scanned, None, None]:
        hits: Any = helpers.scan(
            self._cluster, body, scroll="15m", size=size, index=self._index, **options
        )
        with closing(hits):
            yield from map(self._scanned, hits)

    def _as_shown(self, page: Sequence[Scanned]) -> Iterator[Scanned]:
        """The same documents, from a plain search."""
        for name in dict.fromkeys(each.index_name for each in page):
            ids = [each.id for each in page if each.index_name == name]
            query = _within(name, {"ids": {"values": ids}})
            found = self._search(self._index, query=query, size=len(ids), source=_WHOLE)
            yield from map(self._scanned, found["hits"]["hits"])

    def _scanned(self, hit: Json) -> Scanned:
        source = hit.get("_source", {})
        heading = document_text(source, self.fields[:1]) if len(self.fields) > 1 else ""
        return Scanned(hit["_index"], hit["_id"], heading, document_text(source, self.fields))


def _within(name: str, query: Json) -> Json:
    return {"bool": {"filter": [{"term": {"_index": name}}, query]}}


def _written(name: str, **bounds: int) -> Json:
    return _within(name, {"range": {"_seq_no": bounds}})


def _moved(since: Checkpoint, until: Checkpoint) -> Iterator[tuple[str, int, int]]:
    """The index, number and earlier checkpoint of each shard whose checkpoint differs."""
    for name, shards in until.items():
        earlier = dict(enumerate(since.get(name, ())))
        for shard, last in enumerate(shards):
            if last != (before := earlier.get(shard, _NOTHING_WRITTEN)):
                yield name, shard, before


@contextmanager
def open_scanner(
    upstream: UpstreamSettings, index: str, fields: Sequence[str]
) -> Iterator[Scanner]:
    """Turns the client's errors into `QdError`."""
    try:
        with client(upstream) as cluster:
            scanner = Scanner(cluster, index, fields)
            with scanner.scrolls:
                yield scanner
    except ApiError as error:
        raise refusal(error.status_code, error.body) from error
    except (TransportError, helpers.ScanError) as error:
        raise QdError(
            f'Reading "{index}" broke off ({type(error).__name__}). Run it again to resume.'
        ) from error
