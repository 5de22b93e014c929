"""Exact collection frequencies, from `_termvectors`. A plain search cannot read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import accumulate
from typing import Self
from urllib.parse import quote

import msgspec
import numpy as np

from qd_middleware.http.messages import Transport
from qd_middleware.http.offline import checked, search_request
from qd_middleware.predictors.evidence import Floats
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json

_TEXT_TYPES = {"text", "match_only_text"}
_OBJECT_TYPES = {"object", "nested"}


@dataclass(frozen=True)
class TermCounts:
    occurrences: Floats
    """How often each word occurs in the collection."""
    tokens: int
    """The length of the whole collection."""


@dataclass(frozen=True)
class TermVectors:
    """A reply holds one shard's statistics, so every shard is asked and the replies are added."""

    transport: Transport
    shards: Sequence[tuple[str, int]]
    sources: dict[str, str]
    """Each text field, and the field of `_source` that it indexes."""

    @classmethod
    async def of(cls, transport: Transport, index: str) -> Self:
        groups = (await _get(transport, index, "_search_shards"))["shards"]
        types = (await _get(transport, index, "_field_caps?fields=*"))["fields"]

        def source(field: str) -> str:
            parent = field.rpartition(".")[0]
            return parent if types.get(parent, {}).keys() - _OBJECT_TYPES else field

        sources = {name: source(name) for name in types if types[name].keys() & _TEXT_TYPES}
        return cls(transport, [(g[0]["index"], g[0]["shard"]) for g in groups], sources)

    async def counts(self, words: Sequence[str], patterns: Sequence[str]) -> TermCounts:
        """Summed over the fields that match, as each field's own analyzer reads the words."""
        fields = [name for name in self.sources if any(fnmatchcase(name, p) for p in patterns)]
        if not fields:
            raise QdError(f"Term vectors need a text field, and {', '.join(patterns)} is none.")
        # The engine analyses a made-up document, whose offsets lead from each term to its word.
        document = {self.sources[field]: " ".join(words) for field in fields}
        ends = list(accumulate(len(word.encode("utf-16-le")) // 2 + 1 for word in words))
        body = {"doc": document, "fields": fields, "term_statistics": True, "positions": False}
        occurrences, tokens = np.zeros(len(words)), 0
        for index, shard in self.shards:
            target = f"_termvectors?preference=_shards:{shard}"
            for vector in (await _get(self.transport, index, target, body))[
                "term_vectors"
            ].values():
                tokens += max(vector.get("field_statistics", {}).get("sum_ttf", 0), 0)
                occurrences += _by_word(vector["terms"], ends)
        return TermCounts(occurrences, tokens)


def _by_word(terms: Json, ends: Sequence[int]) -> Floats:
    """A word that the analyzer splits occurs at most as often as its rarest part."""
    counts = np.full(len(ends), np.inf)
    for term in terms.values():
        for token in term["tokens"]:
            word = np.searchsorted(ends, token["start_offset"], "right")
            counts[word] = min(counts[word], term.get("ttf", 0))
    return np.where(np.isinf(counts), 0, counts)


async def _get(transport: Transport, index: str, endpoint: str, body: Json | None = None) -> Json:
    request = search_request(index, body or {})
    target = f"/{quote(index, safe='*,:')}/{endpoint}"
    changes = {} if body else {"method": "GET", "body": b""}
    return checked(await transport.send(msgspec.structs.replace(request, target=target, **changes)))
