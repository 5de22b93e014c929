"""Finding judged documents in an index, by `_id` or by a field of the user's choice."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from qd_middleware.datasets.collection import quote_ids
from qd_middleware.datasets.qrels import Qrels
from qd_middleware.http.messages import Transport
from qd_middleware.http.offline import checked, search_request
from qd_middleware.text.snippets import snippet
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json

_BATCH = 1000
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

    async def _fetch(self, ids: list[str], source: list[str] | bool) -> AsyncIterator[Json]:
        # A field that was mapped dynamically holds its exact value under `.keyword`.
        fields = [self.id_field, f"{self.id_field}.keyword"] if self.id_field else ["_id"]
        for start in range(0, len(ids), _BATCH):
            clauses = [{"terms": {field: ids[start : start + _BATCH]}} for field in fields]
            # An id may be in several of the indices that a pattern names.
            body = {"query": {"bool": {"should": clauses}}, "size": 10 * _BATCH}
            for hit in await self._search(body, source):
                yield hit

    async def _search(self, body: Json, source: list[str] | bool) -> list[Json]:
        request = search_request(self.index, body | {"_source": source})
        return complete_hits(checked(await self.transport.send(request)))


def complete_hits(reply: Json) -> list[Json]:
    """Return a reply's hits. A partial reply would be scored as a bad ranking, so it raises."""
    if reply.get("timed_out") or reply.get("_shards", {}).get("failed"):
        raise QdError("The cluster gave a partial result: a shard failed or timed out.")
    hits: list[Json] = reply.get("hits", {}).get("hits", [])
    return hits
