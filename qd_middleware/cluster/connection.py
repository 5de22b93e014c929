"""A transport to the cluster, and the state that all searches through it share."""

import asyncio
import time

from qd_middleware.cluster.admission import Admission
from qd_middleware.cluster.bm25 import Bm25Factor
from qd_middleware.cluster.restrictions import Restrictions
from qd_middleware.dsl.replies import BUSY
from qd_middleware.dsl.search import TextSearch
from qd_middleware.http.messages import Reply, Request, Transport
from qd_middleware.util.ttl_cache import TTLCache

_PAUSE_SECONDS = 1.0
_COUNTS_KEPT, _COUNT_SECONDS = 100_000, 300
_SCOPES_KEPT, _RESTRICTION_SECONDS = 1_000, 600


class Cluster:
    def __init__(self, transport: Transport, pauses: bool) -> None:
        self._transport = transport
        self._pause_seconds = _PAUSE_SECONDS if pauses else 0.0
        self._paused_until = 0.0
        self.admission = Admission()
        self._bm25 = Bm25Factor(transport)
        self.restrictions: TTLCache[bytes, Restrictions] = TTLCache(
            _SCOPES_KEPT, _RESTRICTION_SECONDS
        )
        self.counts: TTLCache[bytes, int] = TTLCache(_COUNTS_KEPT, _COUNT_SECONDS)

    @property
    def bm25_factor(self) -> float:
        return self._bm25.value

    async def settle_scores(self, search: TextSearch) -> None:
        """Make `bm25_factor` right, after a reply to the search. That may take a side request."""
        if not (self.paused or search.unranked):
            await self._bm25.settle(search)

    @property
    def paused(self) -> bool:
        return time.monotonic() < self._paused_until

    async def wait_out_pause(self) -> None:
        while self.paused:
            await asyncio.sleep(self._paused_until - time.monotonic())

    def pause(self) -> None:
        """Stop side requests for a moment, because the cluster has said that it is busy."""
        self._paused_until = time.monotonic() + self._pause_seconds

    async def send(self, request: Request) -> Reply:
        reply = await self._transport.send(request)
        if reply.status in BUSY:
            self.pause()
        elif reply.status == 200:
            self._bm25.note(reply.headers)
        return reply
