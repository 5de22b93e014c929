"""Finding judged documents in an index, by `_id` or by a field of the user's choice."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from qd_middleware.cluster.restrictions import Restrictions, search_as_allowed
from qd_middleware.datasets.collection import quote_ids
from qd_middleware.datasets.qrels import Qrels
from qd_middleware.http.messages import Transport
from qd_middleware.text.snippets import snippet
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json

_MOST_HITS = 10_000
_HITS_FOR_AN_ID = 10  # An id may be in several of the indices that a pattern names.
_MAX_CHECKED = 20_000  # Beyond this many relevant documents, only a sample is looked up.


@dataclass(frozen=True)
class Lookup:
    transport: Transport
    index: str
    id_field: str | None = None
    """The `_source` field that holds the judged ids, or None if they are `_id`s."""

    @property
    def id_source(self) -> list[str] | bool:
        """The smallest `_source` filter that still identifies a hit."""
        return [self.id_field] if self.id_field else False

    def id_of(self, hit: Json) -> str:
        value = hit.get("_source") if self.id_field else hit.get("_id")
        if self.id_field and isinstance(value, dict) and self.id_field in value:
            value = value[self.id_field]
        elif self.id_field:
            for part in self.id_field.split("."):
                value = value.get(part) if isinstance(value, dict) else None
        if not isinstance(value, str | int):
            raise QdError(
                f'A hit in "{self.index}" has no single value in "{self.id_field or "_id"}". '
                "Check --id-field and the template."
            )
        return str(value)

    async def check(self, qrels: Qrels) -> list[str]:
        """Raise if the index has no relevant document. Return a notice if it lacks only some."""
        indexed = [self.id_of(hit) for hit in await self._search({"size": 4}, self.id_source)]
        if not indexed:
            raise QdError(f'Index "{self.index}" has no documents. Load it with `qd index`.')
        relevant = sorted({id for each in qrels.values() for id in each if each[id] > 0})
        if not relevant:
            raise QdError("No judgment has a grade above 0, so every score would be zero.")
        sample = relevant[:: 1 + len(relevant) // _MAX_CHECKED]
        found = {self.id_of(hit) async for hit in self._fetch(sample, self.id_source)}
        missing = [id for id in sample if id not in found]
        if len(missing) == len(sample):
            raise QdError(
                f'No relevant document is in "{self.index}": the qrels have {quote_ids(missing)}, '
                f"and the index has {quote_ids(indexed)}. If a field holds the ids, give "
                "--id-field."
            )
        if not missing:
            return []
        return [
            f"{len(missing):,} of the {len(sample):,} relevant documents looked for are not in "
            f'"{self.index}", which lowers every score: {quote_ids(missing)}.'
        ]

    async def snippets(self, ids: Iterable[str]) -> dict[str, str]:
        hits = self._fetch(sorted(ids), True)
        return {self.id_of(hit): snippet(hit.get("_source", {})) async for hit in hits}

    async def page(self, size: int) -> Json:
        """The options for a first page of hits, as near that size as the index allows."""
        wanted = {"from": 0, "size": size, "_source": self.id_source}
        return (await self._restrictions(size, self.id_source)).obeyed(wanted)

    async def _restrictions(self, size: int, source: list[str] | bool) -> Restrictions:
        """Two small searches: one with no hits shows the window, and one hit shows the rest."""
        nothing = {"query": {"match_none": {}}, "size": size}
        _, of_size = await search_as_allowed(self.transport, self.index, nothing)
        one = {"size": 1, "_source": source}
        _, of_source = await search_as_allowed(self.transport, self.index, one)
        return Restrictions(of_size.window, of_source.filters_source)

    async def _fetch(self, ids: list[str], source: list[str] | bool) -> AsyncIterator[Json]:
        # A field that was mapped dynamically holds its exact value under `.keyword`.
        fields = [self.id_field, f"{self.id_field}.keyword"] if self.id_field else ["_id"]
        size = (await self._restrictions(_MOST_HITS, source)).window or _MOST_HITS
        batch = max(1, size // _HITS_FOR_AN_ID)
        for start in range(0, len(ids), batch):
            clauses = [{"terms": {field: ids[start : start + batch]}} for field in fields]
            body = {"query": {"bool": {"should": clauses}}, "size": size}
            for hit in await self._search(body, source):
                yield hit

    async def _search(self, body: Json, source: list[str] | bool) -> list[Json]:
        reply, _ = await search_as_allowed(self.transport, self.index, body | {"_source": source})
        return complete_hits(reply)


def complete_hits(reply: Json) -> list[Json]:
    """Return a reply's hits. A partial reply would be scored as a bad ranking, so it raises."""
    if reply.get("timed_out") or reply.get("_shards", {}).get("failed"):
        raise QdError("The cluster gave a partial result: a shard failed or timed out.")
    hits: list[Json] = reply.get("hits", {}).get("hits", [])
    return hits
