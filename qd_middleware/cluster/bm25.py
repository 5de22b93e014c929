"""The constant by which an engine multiplies its BM25 scores.

Lucene dropped the factor k1 + 1. Elasticsearch keeps it, as OpenSearch did before version 3.
"""

import asyncio
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from qd_middleware.dsl.replies import parsed
from qd_middleware.dsl.search import TextSearch
from qd_middleware.http.messages import Headers, Transport, header
from qd_middleware.util.errors import QdError

_PLAIN_VERSION = re.compile(r"OpenSearch/(?![12]\.)")
_LEGACY = 2.2
_WAIT_SECONDS, _UNANSWERED_SECONDS, _ANSWERED_SECONDS = 1, 10, 600


class _Explanation(msgspec.Struct):
    value: float
    description: str
    details: list["_Explanation"] = []

    def boosts(self) -> Iterator[float]:
        """The boost in each term's score. A boost of one is not listed."""
        if "computed as boost * idf * tf" in self.description:
            yield next((each.value for each in self.details if each.description == "boost"), 1)
        for each in self.details:
            yield from each.boosts()


class _Hit(msgspec.Struct):
    explanation: _Explanation = msgspec.field(name="_explanation")


class _Hits(msgspec.Struct):
    hits: list[_Hit]


class _Explained(msgspec.Struct):
    hits: _Hits


class Bm25Factor:
    """The engine's headers tell it. Where a gateway drops them, an explained score does."""

    def __init__(self, transport: Transport) -> None:
        self.value = _LEGACY
        self._transport = transport
        self._is_told = False
        self._ask_at = 0.0
        self._asking = asyncio.Lock()

    def note(self, headers: Headers) -> None:
        version = header(headers, "x-opensearch-version")
        if version or header(headers, "x-elastic-product"):
            self._is_told = True
            self.value = 1.0 if _PLAIN_VERSION.match(version or "") else _LEGACY

    async def settle(self, search: TextSearch) -> None:
        """Call it after a reply to the search, and before its scores are read."""
        if self._is_told or time.monotonic() < self._ask_at:
            return
        async with self._asking:
            if time.monotonic() >= self._ask_at:
                answered = False
                try:
                    with suppress(QdError, TimeoutError):
                        answered = await asyncio.wait_for(self._ask(search), _WAIT_SECONDS)
                finally:
                    seconds = _ANSWERED_SECONDS if answered else _UNANSWERED_SECONDS
                    self._ask_at = time.monotonic() + seconds

    async def _ask(self, search: TextSearch) -> bool:
        query = search.queries.unboosted(search.plain_text)
        body = {"query": query, "size": 1, "explain": True, "track_total_hits": False}
        result = parsed(await self._transport.send(search.envelope.side_request(body)), _Explained)
        hits = result.hits.hits if result else []
        if boosts := [boost for hit in hits for boost in hit.explanation.boosts()]:
            # A word that the text repeats has its boost multiplied by a whole number.
            self.value = 1.0 if math.isclose(min(boosts) % 1, 0) else _LEGACY
        return bool(boosts)
