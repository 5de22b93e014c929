"""Sending the planned request, and the original when the cluster will not have it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from qd_middleware.cluster.searcher import BUSY, Cluster
from qd_middleware.dsl import msearch
from qd_middleware.dsl.plan import UNCHANGED
from qd_middleware.dsl.replies import failed_items, glance, whole
from qd_middleware.dsl.search import TextSearch
from qd_middleware.http.messages import Reply, Request
from qd_middleware.routing.decision import Answer, Decision
from qd_middleware.routing.decision_cache import Memory
from qd_middleware.util.errors import ClusterUnreachable


@dataclass(slots=True)
class Verdict:
    """A decision, with what it takes to carry it out."""

    decision: Decision
    search: TextSearch | None = None
    memory: Memory | None = None
    own: Reply | None = None
    """The reply to the original request, if it has been sent."""

    @property
    def rewritten(self) -> TextSearch | None:
        plan = self.decision.plan
        return self.search.under(plan) if self.search and plan != UNCHANGED else None

    async def fall_back(self, original: Reply) -> None:
        made = self.decision
        self.decision = replace(
            made, route=(), plan=UNCHANGED, senses=(), notes={}, reason="rescue_refused"
        )
        # If the original fails too, the rescue was not at fault. Past the first page, it is too
        # late to change what the walk follows.
        if self.memory and self.search and original.status == 200 and not self.search.offset:
            self.memory.note_reading(UNCHANGED, {})
            await self.memory.keep(self.decision, overrule=True)
        self.decision = replace(self.decision, searches=made.searches + (self.own is None))


async def deliver(cluster: Cluster, request: Request, verdict: Verdict) -> Answer:
    if (rewritten := verdict.rewritten) is None:
        untouched = verdict.own or await cluster.send(request, verdict.search)
        return Answer(untouched, [verdict.decision])
    reply: Reply | None
    try:
        reply, good = await _send_rewritten(cluster, rewritten, verdict)
    except ClusterUnreachable:
        if verdict.own is None:
            raise
        reply, good = None, False
    if reply is None or not good:
        # A busy cluster's refusal is relayed, as sending the original would be a retry.
        busy = reply if reply and reply.status in BUSY else None
        reply = verdict.own or busy or await cluster.send(request)
        await verdict.fall_back(reply)
    return Answer(reply, [verdict.decision])


async def _send_rewritten(
    cluster: Cluster, search: TextSearch, verdict: Verdict
) -> tuple[Reply, bool]:
    """The reply, and whether it is whole."""
    if search.abridged:
        request, floor = search.abridged
        reply = await cluster.send(request, search)
        if (seen := glance(reply)) and min(seen.scores, default=math.inf) > floor:
            return reply, True
        if not whole(reply):
            return reply, False
        verdict.decision = replace(verdict.decision, searches=verdict.decision.searches + 1)
    reply = await cluster.send(search.request(), search)
    return reply, whole(reply)


async def deliver_batch(cluster: Cluster, request: Request, verdicts: Sequence[Verdict]) -> Answer:
    """One item's rewrite can fail the whole batch, so it is withdrawn and the rest go again."""
    rewritten = {n: search for n, each in enumerate(verdicts) if (search := each.rewritten)}
    reply = await cluster.send(msearch.join(request, rewritten))
    if rewritten and reply.status not in BUSY:
        failed = failed_items(reply) if reply.status == 200 else set(rewritten)
        if withdrawn := rewritten.keys() & (failed or set()):
            kept = {n: search for n, search in rewritten.items() if n not in withdrawn}
            reply = await cluster.send(msearch.join(request, kept))
            for number in withdrawn:
                await verdicts[number].fall_back(reply)
    return Answer(reply, [verdict.decision for verdict in verdicts])
