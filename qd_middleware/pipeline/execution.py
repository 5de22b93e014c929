"""Sending the planned request, and the original when the cluster refuses that."""

from collections.abc import Collection, Sequence

import msgspec
from msgspec.structs import replace

from qd_middleware.cluster.connection import Cluster
from qd_middleware.dsl import msearch
from qd_middleware.dsl.page import Page
from qd_middleware.dsl.plan import UNCHANGED
from qd_middleware.dsl.replies import (
    BUSY,
    CallersResult,
    Status,
    is_complete,
    item_statuses,
    parsed,
)
from qd_middleware.dsl.search import TextSearch
from qd_middleware.http.holding import hold_only_small_replies
from qd_middleware.http.messages import Reply, Request
from qd_middleware.routing.case import Case
from qd_middleware.routing.decision import Answer, Decision
from qd_middleware.routing.decision_cache import DecisionCache
from qd_middleware.util.errors import ClusterUnreachable
from qd_middleware.util.reasons import Reason


class Verdict(msgspec.Struct, frozen=True):
    """A decision, with what it takes to carry it out."""

    decision: Decision
    search: TextSearch | None = None
    cache: DecisionCache | None = None
    original: Reply | None = None
    """The reply to the original request, if it has been sent."""
    case: Case | None = None

    @property
    def rewritten(self) -> TextSearch | None:
        plan = self.decision.plan
        return self.search.under(plan) if self.search and plan != UNCHANGED else None

    def withdrawn(self, reason: Reason | None) -> "Verdict":
        changes = {"route": (), "plan": UNCHANGED, "senses": (), "notes": {}, "remembered": False}
        return replace(self, decision=replace(self.decision, reason=reason, **changes))

    def costing(self, searches: int) -> "Verdict":
        return replace(
            self, decision=replace(self.decision, searches=self.decision.searches + searches)
        )

    async def keep(self) -> None:
        if self.cache:
            await self.cache.keep(self.decision)


async def execute(cluster: Cluster, request: Request, verdict: Verdict) -> Answer:
    if verdict.search is None:
        hold_only_small_replies()
    if (rewritten := verdict.rewritten) is None:
        reply = verdict.original or await cluster.send(request)
    else:
        reply, verdict = await _execute_rewritten(cluster, rewritten, verdict)
    if reply.status == 200:
        await verdict.keep()
    return Answer(reply, [verdict.decision])


async def _execute_rewritten(
    cluster: Cluster, search: TextSearch, verdict: Verdict
) -> tuple[Reply, Verdict]:
    later_page, reply = search.envelope.later_page, None
    try:
        if page := verdict.original and Page.of(search, verdict.original):
            if (request := page.request) is None:
                verdict = verdict.costing(-1)
            else:
                reply = await cluster.send(request)
            if reply is None or is_complete(reply):
                if whole := page.reply(reply):
                    return whole, verdict
                reply, verdict = None, verdict.costing(1)
        elif search.abridged:
            request, expected = search.abridged
            reply = await cluster.send(request)
            result = parsed(reply, CallersResult)
            pinned = [hit.id in expected for hit in result.hits.hits] if result else []
            if result and result.complete and pinned == [True] * search.envelope.size:
                return reply, verdict
            if is_complete(reply):
                reply, verdict = None, verdict.costing(1)
        reply = reply or await cluster.send(search.request())
        if is_complete(reply):
            return reply, verdict
        if later_page and reply.status not in BUSY:
            # The original's later page would repeat hits, so the rescue gets a second try.
            reply, verdict = await cluster.send(search.request()), verdict.costing(1)
            if is_complete(reply):
                return reply, verdict
    except ClusterUnreachable:
        if verdict.original is None:
            raise
    verdict = verdict.withdrawn(Reason.RESCUE_REFUSED)
    if verdict.original and not (later_page and reply and reply.status in BUSY):
        return verdict.original, verdict
    if reply and reply.status in BUSY:  # Sending the original now would be a retry.
        return reply, verdict
    return await cluster.send(search.envelope.request), verdict.costing(1)


async def execute_batch(cluster: Cluster, request: Request, verdicts: Sequence[Verdict]) -> Answer:
    """A refused rewrite is withdrawn, and the batch is sent again without it."""
    verdicts = _reading_alike(verdicts)
    reply, refused = await _send_batch(cluster, request, verdicts)
    if any(
        search and search.envelope.later_page for search in (verdicts[n].search for n in refused)
    ):
        reply, refused = await _send_batch(cluster, request, verdicts)
    while refused:  # Each round withdraws at least one rewrite.
        verdicts = _reading_alike(
            [
                each.withdrawn(Reason.RESCUE_REFUSED).costing(1) if n in refused else each
                for n, each in enumerate(verdicts)
            ]
        )
        reply, refused = await _send_batch(cluster, request, verdicts)
        refused = {n for n, each in enumerate(verdicts) if each.rewritten} if refused else ()
    if reply.status == 200:
        for verdict in verdicts:
            await verdict.keep()
            if verdict.decision.route:
                await cluster.admission.give_way()
    return Answer(reply, [verdict.decision for verdict in verdicts])


async def _send_batch(
    cluster: Cluster, request: Request, verdicts: Sequence[Verdict]
) -> tuple[Reply, Collection[int]]:
    """The reply, and the rewritten items that failed. None is named if the cluster is busy."""
    rewritten = {n: search for n, each in enumerate(verdicts) if (search := each.rewritten)}
    if not rewritten:
        hold_only_small_replies()
    for search in rewritten.values():
        await cluster.admission.give_way()
        search.request()  # It is kept, so joining the items does not hold up other callers.
    batch = msearch.join(request, rewritten)
    reply = await cluster.send(batch)
    if reply.status != 200:
        return reply, () if reply.status in BUSY else rewritten.keys()
    statuses = [] if reply.stream else item_statuses(reply)
    if (
        rewritten
        and statuses is not None
        and len(statuses) != len(verdicts)
        and not _busy(statuses)
    ):
        # `filter_path` leaves out a failed item, which moves the later ones into its place.
        statuses = item_statuses(await cluster.send(msearch.statuses_only(batch)))
    if _busy(statuses or ()):
        cluster.pause()
        return reply, ()
    return reply, [
        n for n, each in enumerate(statuses or ()) if n in rewritten and not each.complete
    ]


def _busy(statuses: Sequence[Status]) -> bool:
    return any(each.status in BUSY for each in statuses)


def _reading_alike(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """If one item with a text fell back, so do the others, or their counts would disagree."""
    decisions = [verdict.decision for verdict in verdicts]
    failed = {(d.index, d.text): d.reason for d in decisions if d.failed and not d.plan.widens}
    return [
        verdict.withdrawn(failed[d.index, d.text])
        if d.plan.widens and (d.index, d.text) in failed
        else verdict
        for verdict, d in zip(verdicts, decisions, strict=True)
    ]
