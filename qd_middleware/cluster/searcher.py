"""Counting and sampling the documents that one caller can see."""

from collections.abc import Sequence

import msgspec

from qd_middleware.cluster.side_requests import SideRequests
from qd_middleware.dsl.envelope import digest
from qd_middleware.dsl.replies import SideResult
from qd_middleware.dsl.side_queries import SideQueries
from qd_middleware.text.fields import document_text
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.json_types import Json
from qd_middleware.util.reasons import Reason


class Searcher(msgspec.Struct, frozen=True):
    """Works under the filters of `queries`. Counts are cached by those and by the caller."""

    side: SideRequests
    queries: SideQueries

    @property
    def index_wide(self) -> "Searcher":
        """The same caller without the request's filters.

        What it finds is the same before and after a facet is chosen. It may steer a guess, but
        must not be shown, because a filter can be what confines a tenant.
        """
        return Searcher(self.side, self.queries.unfiltered)

    @property
    def before_post_filter(self) -> "Searcher":
        return Searcher(self.side, self.queries.before_post_filter)

    async def top_score(self, query: Json) -> float | None:
        """None if nothing matches."""
        body = {"query": self.queries.filtered(query), "size": 1, "track_total_hits": False}
        hits = (await self.side.search({**body, "_source": False})).hits.hits
        return hits[0].score or 0.0 if hits else None

    async def texts(self, query: Json, size: int, fields: Sequence[str]) -> list[str]:
        """The text of the top hits."""
        self.side.budget.admit()
        body = {"query": self.queries.filtered(query), "size": size, "track_total_hits": False}
        result = await self.side.search({**body, "_source": list(fields) or False})
        return [document_text(hit.source, fields) for hit in result.hits.hits]

    async def counts(self, clauses: Sequence[Json]) -> list[int]:
        """How many documents match each clause, over all shards, in one search.

        Zeros are not cached, so that a word is known as soon as it is indexed.
        """
        return (await self.counts_and_hits(clauses, None))[0]

    async def counts_and_hits(
        self, clauses: Sequence[Json], probe: Json | None
    ) -> tuple[list[int], SideResult | None]:
        """`counts`, and the reply to the body `probe` if a search was needed for them anyway."""
        cache, keys, result = self.side.cluster.counts, self._keys(clauses), None
        known = {key: cache.get(key) for key in keys}
        asked = {key: c for key, c in zip(keys, clauses, strict=True) if known[key] is None}
        if asked:
            # The aggregation tests every document that the query matches, so match only these.
            some = {"bool": {"should": list(asked.values()), "minimum_should_match": 1}}
            each = {"filters": {"filters": list(asked.values())}}
            body = {"query": self.queries.filtered(some), "size": 0, "aggs": {"each": each}}
            if probe:  # The counted documents add nothing to a score, and are then filtered out.
                counted = {"constant_score": {"filter": body["query"], "boost": 0}}
                both = self.queries.filtered({"bool": {"should": [probe["query"], counted]}})
                body |= {**probe, "query": both, "post_filter": probe["query"]}
            result = await self.side.search(body)
            buckets = result.aggregations.get("each", {}).get("buckets", ())
            if len(buckets) != len(asked):
                raise GiveUp(Reason.NO_STATISTICS)
            for key, bucket in zip(asked, buckets, strict=True):
                known[key] = count = bucket["doc_count"]
                if count:
                    cache.put(key, count)
        return [known[key] or 0 for key in keys], result if probe else None

    async def frequencies(self, words: Sequence[str]) -> list[int]:
        """Document frequencies in the searched fields, as their own analyzers read each word."""
        return await self.counts([self.queries.words(word) for word in words])

    async def size(self) -> int:
        """The number of documents."""
        cache, [key] = self.side.cluster.counts, self._keys([{}])
        if (size := cache.get(key)) is None:
            body = {"query": self.queries.filter, "size": 0, "track_total_hits": True}
            if size := (await self.side.search(body)).total:
                cache.put(key, size)
        return size or 0

    def _keys(self, clauses: Sequence[Json]) -> list[bytes]:
        self.side.envelope.check_size(list(clauses))
        prefix = digest(self.side.envelope.scope, self.queries.filters)
        return [digest(prefix, clause) for clause in clauses]
