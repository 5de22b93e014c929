"""The constant by which an engine multiplies its BM25 scores.

Lucene dropped the factor k1 + 1. Elasticsearch keeps it, as OpenSearch did before version 3.
"""

import asyncio
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import Context

import msgspec

from qd_middleware.dsl.replies import parsed
from qd_middleware.dsl.search import TextSearch
from qd_middleware.http.messages import Headers, Transport, header
from qd_middleware.util.errors import QdError

_PLAIN_VERSION = re.compile(r"OpenSearch/(?![12]\.)")
_LEGACY = 2.2
_WAIT_SECONDS, _FIRST_RETRY_SECONDS = 1, 10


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
    """The engine's headers tell it. Where a gateway drops them, one explained score does."""

    def __init__(self, transport: Transport) -> None:
        self.value = _LEGACY
        self._transport = transport
        self._is_known = False
        self._ask_at, self._retry_seconds = 0.0, _FIRST_RETRY_SECONDS
        self._asking: asyncio.Task[None] | None = None

    def note(self, headers: Headers) -> None:
        version = header(headers, "x-opensearch-version")
        if version or header(headers, "x-elastic-product"):
            self._is_known = True
            self.value = 1.0 if _PLAIN_VERSION.match(version or "") else _LEGACY

    async def settle(self, search: TextSearch) -> None:
        """Ask, unless the factor is known. The caller's deadline does not cancel the question."""
        if not self._is_known and time.monotonic() >= self._ask_at:
            self._ask_at = time.monotonic() + self._retry_seconds
            self._retry_seconds *= 2
            # The task may outlive the caller's request, so it must not share its context.
            self._asking = asyncio.create_task(self._ask(search), context=Context())
        if self._asking and not self._asking.done():
            await asyncio.wait([self._asking])

    async def _ask(self, search: TextSearch) -> None:
        query = search.queries.unboosted(search.plain_text)
        body = {"query": query, "size": 1, "explain": True, "track_total_hits": False}
        with suppress(QdError, TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                reply = await self._transport.send(search.envelope.side_request(body))
            hits = result.hits.hits if (result := parsed(reply, _Explained)) else []
            if boosts := [boost for hit in hits for boost in hit.explanation.boosts()]:
                # A word that the text repeats has its boost multiplied by a whole number.
                self.value = 1.0 if math.isclose(min(boosts) % 1, 0) else _LEGACY
                self._is_known = True
