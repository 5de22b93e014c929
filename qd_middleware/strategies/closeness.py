"""How close in meaning to a query the documents are that one caller can see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from qd_middleware.cluster.side_requests import SideRequests
from qd_middleware.dsl.replies import Hit
from qd_middleware.embedding.embedder import Query
from qd_middleware.routing.case import Case
from qd_middleware.snapshot.snapshot import Snapshot
from qd_middleware.text.fields import document_text
from qd_middleware.util.json_types import Json

CLOSE = 0.45
"""The least cosine of an answer. Over nine in ten queries from another subject fall short of it."""
_NEAREST = 30


class Judged(NamedTuple):
    hit: Hit[Json]
    cosine: float | None
    """None unless the snapshot holds the document, with the text that the caller got."""


@dataclass(frozen=True)
class Closeness:
    side: SideRequests
    snapshot: Snapshot
    query: Query

    @classmethod
    async def of(cls, case: Case) -> Self | None:
        """None without a snapshot, or without a vector for the query."""
        sources = case.loader.sources
        query = await case.loader.query() if sources.snapshot else None
        return cls(sources.side, sources.snapshot, query) if sources.snapshot and query else None

    async def best(self, query: Json, size: int) -> list[Judged]:
        """The top hits of a query."""
        fields = self.snapshot.manifest.fields
        body = {"query": query, "size": size, "track_total_hits": False, "_source": list(fields)}
        return self._judged((await self.side.search(body)).hits.hits)

    async def nearest(self, query: Json) -> list[Judged]:
        """The hits of a query among the snapshot's nearest documents. Only close ones are asked."""
        snapshot = self.snapshot
        found = snapshot.nearest(self.query.vector, None, _NEAREST)
        cosines = snapshot.entries(found).best_cosines(self.query).tolist() if found else []
        ids = [snapshot.name(a)[1] for a, c in zip(found, cosines, strict=True) if c >= CLOSE]
        among = {"bool": {"must": query, "filter": {"ids": {"values": ids}}}}
        return await self.best(among, 2 * _NEAREST) if ids else []

    def _judged(self, hits: Sequence[Hit[Json]]) -> list[Judged]:
        snapshot, fields = self.snapshot, self.snapshot.manifest.fields
        found = [snapshot.find(h.index, h.id, document_text(h.source, fields)) for h in hits]
        held = [address for address in found if address]
        cosines = iter(snapshot.entries(held).best_cosines(self.query).tolist() if held else [])
        return [Judged(h, next(cosines) if a else None) for h, a in zip(hits, found, strict=True)]
