"""A transport to the cluster, and the state that all searches through it share."""

import re
import time

from qd_middleware.cluster.admission import Admission
from qd_middleware.cluster.latency import LatencyTracker
from qd_middleware.dsl.replies import BUSY
from qd_middleware.dsl.search import TextSearch
from qd_middleware.http.messages import Reply, Request, Transport, header
from qd_middleware.util.ttl_cache import TTLCache

_PAUSE_SECONDS = 1.0
_COUNTS_KEPT, _COUNT_SECONDS = 100_000, 300
# Lucene dropped BM25's constant factor, k1 + 1. Elasticsearch keeps it, as OpenSearch did before 3.
_PLAIN_BM25 = re.compile(r"OpenSearch/(?![12]\.)")
_LEGACY_BM25 = 2.2


class Cluster:
    def __init__(self, transport: Transport, pauses: bool) -> None:
        self._transport = transport
        self._pause_seconds = _PAUSE_SECONDS if pauses else 0.0
        self._paused_until = 0.0
        self.admission = Admission()
        self.latency = LatencyTracker()
        self.bm25_factor = 1.0
        """What the engine multiplies BM25 scores by, judging from its last reply's headers."""
        self.counts: TTLCache[bytes, int] = TTLCache(_COUNTS_KEPT, _COUNT_SECONDS)

    @property
    def paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def pause(self) -> None:
        """Stop side requests for a moment, because the cluster has said that it is busy."""
        self._paused_until = time.monotonic() + self._pause_seconds

    async def send(self, request: Request, search: TextSearch | None = None) -> Reply:
        """Give `search` if the request is a caller's own, or a rewrite of it."""
        started = time.monotonic()
        reply = await self._transport.send(request)
        if reply.status in BUSY:
            self.pause()
        elif reply.status == 200:
            plain = _PLAIN_BM25.match(header(reply.headers, "x-opensearch-version") or "")
            self.bm25_factor = 1.0 if plain else _LEGACY_BM25
            if search and search.envelope.has_facets_or_highlights:
                self.latency.note_search(search.index, time.monotonic() - started)
        return reply
