"""The way of a search: read, first pass, predict, route, rescue, execute."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from qd_middleware.cluster.connection import Cluster
from qd_middleware.dsl import msearch
from qd_middleware.dsl.abstention import Abstention
from qd_middleware.dsl.annotating import showing_every_item
from qd_middleware.dsl.envelope import switch
from qd_middleware.dsl.hit_counts import hit_count
from qd_middleware.dsl.replies import BUSY
from qd_middleware.http.messages import Reply, Request
from qd_middleware.pipeline.annotation import annotate, annotate_batch
from qd_middleware.pipeline.execution import Verdict, execute, execute_batch
from qd_middleware.pipeline.reading import Reader
from qd_middleware.routing.ambiguity import predict_ambiguity
from qd_middleware.routing.case import Case
from qd_middleware.routing.decision import Answer, Decision
from qd_middleware.routing.decision_cache import DecisionCache, FirstPage
from qd_middleware.routing.escalation import escalate
from qd_middleware.routing.pinning import pin
from qd_middleware.routing.prediction import predict, predict_early
from qd_middleware.routing.router import Router
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.reasons import Reason

_log = logging.getLogger(__name__)

_LATER_PAGE_DEADLINES = 20
"""At the default deadline, enough to wait out a pause and then finish."""


@dataclass(frozen=True)
class Cascade:
    reader: Reader
    router: Router
    cluster: Cluster

    async def answer(self, request: Request, mode: str | None) -> Answer:
        if (items := msearch.split(request)) is None:
            verdict = await self.judge(request, mode, may_send=True)
            answer = await execute(self.cluster, request, verdict)
            if self.reader.annotates(request, verdict.decision.index):
                answer = await annotate(answer, verdict.case)
        else:
            answer = await self._answer_batch(request, items, mode)
        wants_senses = switch(request.headers, "x-qd-senses")
        return replace(answer, offers_senses=True) if wants_senses else answer

    async def _answer_batch(
        self, request: Request, items: Sequence[Request | Abstention], mode: str | None
    ) -> Answer:
        async def judge_in_turn(item: Request | Abstention) -> Verdict:
            await self.cluster.admission.give_way()
            return await self.judge(item, mode)

        verdicts = await asyncio.gather(*map(judge_in_turn, items))
        wanted = [self.reader.annotates(request, each.decision.index) for each in verdicts]
        if not any(wanted):
            return await execute_batch(self.cluster, request, verdicts)
        answer = await execute_batch(self.cluster, sent := showing_every_item(request), verdicts)
        cases = [verdict.case for verdict in verdicts]
        return await annotate_batch(answer, cases, wanted, strip_status=sent is not request)

    async def judge(
        self,
        request: Request | Abstention,
        mode: str | None,
        original: Reply | None = None,
        may_send: bool = False,
    ) -> Verdict:
        """Decide one search. `original` is the reply to it, if it has been sent already."""
        started = time.monotonic()
        case = await self.reader.read(request, mode)
        if isinstance(case, Decision):
            return Verdict(case)
        search, cache = case.search, self.reader.cache_for(case)
        if decision := await cache.recall():
            self.reader.keep(search)
            return Verdict(replace(decision, added_ms=_ms_since(started)), search, cache, case=case)

        original_ms = 0.0
        if may_send and self._original_goes_first(case):
            sent, meanwhile = time.monotonic(), asyncio.create_task(self._prepare(case, cache))
            original = await self.cluster.send(search.request())
            first_page, original_ms = await meanwhile, _ms_since(sent)
        else:
            first_page = await cache.first_page()

        rescued = await self._rescue(case, original, original_ms, cache, first_page)
        decision = (await escalate(rescued, self.router, cache, first_page)).decision()
        if decision.plan.widens:
            hits = hit_count(original) if original else case.loader.hits_seen
            decision = replace(decision, hits_as_typed=hits)
        # An old decision is better than none, but to carry it out is to send the search again.
        if decision.failed and cache.stale and not (original and original.status in BUSY):
            decision = cache.stale
        again = original is not None and bool(decision.route)
        added_ms = _ms_since(started) - (0 if again else original_ms)
        decision = replace(decision, searches=1 + case.budget.searches + again, added_ms=added_ms)
        return Verdict(decision, search, cache, original, case)

    async def _rescue(
        self,
        case: Case,
        original: Reply | None,
        original_ms: float,
        cache: DecisionCache,
        first_page: FirstPage | None,
    ) -> Case:
        """A fault at any stage leaves the search as typed, with what was predicted of it."""
        search, as_typed, reason = case.search, case, None
        follows = first_page if search.envelope.later_page else None
        try:
            async with _start_budget(case, original_ms, first_page):
                if original:
                    if original.status == 200:
                        await self.cluster.settle_scores(search)
                    case.loader.take(original)
                if case.mode == "observe":
                    return await predict_ambiguity(await predict(case))
                # A first page that was empty has no hit to repeat.
                if follows is FirstPage.UNTOUCHED and await case.matches():
                    return replace(case, reason=Reason.FIRST_PAGE_FELL_BACK)

                if case.mode == "auto" and case.settings.routes:
                    case = await predict(case)
                elif not search.unranked:
                    case = await predict_early(case)
                as_typed = self.router.route(case)
                case = await self.router.widen(as_typed)

                if search.unranked or case.search.plan.similar:
                    return replace(case, reason=search.unranked)
                case = await self.router.screen(case)
                if self.router.exits_early(case):
                    return case
                return await pin(await self._reorder(case, cache))
        except GiveUp as error:
            reason = error.reason
        except TimeoutError:
            reason = Reason.DEADLINE
        except Exception:
            _log.exception("A rescue failed, so the original search answers.")
            reason = Reason.ERROR
        finally:
            case.loader.abandon()
            case.budget.finish(late=reason is Reason.DEADLINE)
        return replace(as_typed, reason=reason)

    async def _reorder(self, case: Case, cache: DecisionCache) -> Case:
        case.loader.start_embedding()
        case = await self.router.choose_candidates(case)
        key = await cache.reordering_key(case)
        recalled = await cache.recall_reordering(key, case)
        return recalled or await cache.keep_reordering(key, await self.router.reorder(case))

    def _original_goes_first(self, case: Case) -> bool:
        """Whether the caller's own request is the first pass."""
        search = case.search
        if case.mode not in ("auto", "observe"):
            return False
        return search.envelope.reply_holds_total if search.unranked else search.reply_holds_top

    async def _prepare(self, case: Case, cache: DecisionCache) -> FirstPage | None:
        """Do what needs no reply, while the cluster runs the caller's request."""
        with suppress(Exception):  # The same fault will come up in `_rescue`, which fails open.
            case.loader.prepare()
            self.router.prepare(case)
        return await cache.first_page()


def _start_budget(case: Case, original_ms: float, first_page: FirstPage | None) -> asyncio.Timeout:
    """A search that has a walk under way tries harder, because falling back would repeat hits."""
    # A rescue has to run the search once more, so that time comes off the deadline.
    seconds = max(case.settings.deadline_ms - original_ms, case.settings.deadline_ms / 2) / 1000
    if first_page and case.search.envelope.later_page:
        return case.budget.start(seconds * _LATER_PAGE_DEADLINES, sheddable=False, patient=True)
    return case.budget.start(seconds, sheddable=first_page is not FirstPage.RESCUED)


def _ms_since(start: float) -> float:
    return (time.monotonic() - start) * 1000
