"""Side requests: plain searches with one caller's headers, indices and routing."""

import msgspec
from msgspec.structs import replace

from qd_middleware.cluster.admission import Budget
from qd_middleware.cluster.connection import Cluster
from qd_middleware.cluster.restrictions import Restrictions
from qd_middleware.dsl.envelope import Envelope
from qd_middleware.dsl.replies import BUSY, SideResult, parsed
from qd_middleware.http.messages import Reply
from qd_middleware.util.errors import ClusterUnreachable, GiveUp
from qd_middleware.util.json_types import Json
from qd_middleware.util.reasons import Reason

_WORTH_A_RETRY = (Reason.PROBE_REFUSED, Reason.PARTIAL_RESULTS, Reason.CLUSTER_UNREACHABLE)


class SideRequests(msgspec.Struct, frozen=True):
    cluster: Cluster
    envelope: Envelope
    budget: Budget

    async def search(self, body: Json) -> SideResult:
        """Raises `GiveUp` rather than return a partial or failed result."""
        try:
            return await self._search(body)
        except GiveUp as error:
            if not (error.reason in _WORTH_A_RETRY and self.budget.take_retry()):
                raise
        return await self._search(body)

    def stop_filtering_source(self) -> None:
        """Fetch whole documents from now on, though the cluster has refused nothing."""
        restrictions, scope = self.cluster.restrictions, self.envelope.scope
        known = restrictions.get(scope) or Restrictions()
        restrictions.put(scope, replace(known, filters_source=False))

    async def _send(self, body: Json) -> Reply:
        if self.budget.is_patient:
            await self.cluster.wait_out_pause()
        elif self.cluster.paused:
            raise GiveUp(Reason.CLUSTER_BUSY)
        self.budget.count_search()
        try:
            reply = await self.cluster.send(self.envelope.side_request(body))
        except ClusterUnreachable as error:
            raise GiveUp(Reason.CLUSTER_UNREACHABLE) from error
        await self.budget.give_way()  # The replies to a batch's items can arrive all at once.
        return reply

    async def _search(self, body: Json) -> SideResult:
        restrictions, scope = self.cluster.restrictions, self.envelope.scope
        known = restrictions.get(scope) or Restrictions()
        reply, learned = await known.search(self._send, body)
        if learned != known:
            restrictions.put(scope, learned)
        if reply.status != 200:
            raise GiveUp(Reason.CLUSTER_BUSY if reply.status in BUSY else Reason.PROBE_REFUSED)
        if (result := parsed(reply, SideResult)) is None:
            raise GiveUp(Reason.PROBE_UNREADABLE)
        if not result.complete:
            raise GiveUp(Reason.PARTIAL_RESULTS)
        return result

    async def total(self, query: Json, up_to: int = 1) -> int:
        body = {"query": query, "size": 0, "track_total_hits": max(up_to, 1)}
        return (await self.search(body)).total or 0
