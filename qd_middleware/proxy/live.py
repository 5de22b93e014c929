"""The pipeline on live traffic: shadow mode, the A/B split, and the record of what was decided."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import xxhash

from qd_middleware.http.messages import Headers, Reply, Request, header
from qd_middleware.pipeline.pipeline import Pipeline
from qd_middleware.proxy.activity import Activity
from qd_middleware.proxy.decision_log import DecisionLog
from qd_middleware.proxy.records import Event, count_hits
from qd_middleware.routing.decision import Decision
from qd_middleware.util.concurrency import Background

log = logging.getLogger(__name__)

_MAX_SHADOWS = 32  # How many shadow decisions one worker may have in progress.
_PUBLISH_SECONDS = 1.0
_SHADOW_HEADERS = (("X-QD-Route", "pass"), ("X-QD-Arm", "shadow"))


class LivePipeline:
    def __init__(self, pipeline: Pipeline, activity: Activity, log: DecisionLog | None) -> None:
        self.pipeline = pipeline
        self.activity = activity
        self.draining = False
        self._settings = pipeline.settings.live
        self._split_header = (self._settings.split_header or "").lower()
        self._log = log
        self._shadows = Background(_MAX_SHADOWS)

    async def answer(self, request: Request) -> tuple[Reply, Headers]:
        """The reply to a request that the pipeline wants, and the headers to add to it."""
        if self._settings.shadow:
            reply, added = await self._answer_in_shadow(request)
        else:
            arm, unit = self._arm(request.headers) if self._split_header else ("", None)
            untouched = arm in ("control", "unassigned")
            answer = await self.pipeline.answer(request, "off" if untouched else None)
            reply, added = answer.reply, answer.headers()
            self._record(request, reply, answer.decisions, arm, unit)
            if arm and answer.decisions:
                added += (("X-QD-Arm", arm),)
        self.activity.counts["requests", "inspected", reply.status] += 1
        return reply, added

    def relayed(self, status: int) -> None:
        self.activity.counts["requests", "relayed", status] += 1

    async def finish(self) -> None:
        """Wait for the shadow decisions under way, each of which has a deadline."""
        await self._shadows.finish()

    def _arm(self, headers: Headers) -> tuple[str, str | None]:
        """Return the request's A/B arm, and a hash that replaces the header's value in the log."""
        if (header(headers, "x-qd-mode") or "auto").strip().lower() != "auto":
            return "override", None
        if not (value := header(headers, self._split_header)):
            return "unassigned", None
        salted = f"{self._settings.split_salt}\0{value}".encode(errors="replace")
        draw = xxhash.xxh3_64_intdigest(salted)
        arm = "treatment" if draw < self._settings.split_share * 2**64 else "control"
        return arm, f"{draw:016x}"

    async def _answer_in_shadow(self, request: Request) -> tuple[Reply, Headers]:
        reply = await self.pipeline.transport.send(request)
        if not self._shadows.start(lambda: self._shadow(request, reply)):
            self.activity.counts["dropped", "shadow"] += 1
        return reply, _SHADOW_HEADERS

    async def _shadow(self, request: Request, reply: Reply) -> None:
        try:
            decisions = await self.pipeline.shadow(request, reply)
        except Exception:
            log.exception("A shadow decision failed.")
            self.activity.counts["dropped", "shadow"] += 1
        else:
            self._record(request, reply, decisions, "shadow", None)

    def _record(
        self,
        request: Request,
        reply: Reply,
        decisions: Sequence[Decision],
        arm: str,
        unit: str | None,
    ) -> None:
        if not decisions:
            return
        hits = count_hits(request, reply, decisions, shadow=arm == "shadow")
        event = Event(time.time(), request, reply.status, decisions, hits, arm, unit)
        self.activity.record(event)
        if self._log:
            self._log.add(event)


@asynccontextmanager
async def open_live(pipeline: Pipeline, shared: Path | None = None) -> AsyncIterator[LivePipeline]:
    """Wrap a pipeline for live traffic. Workers add up their counts through the folder `shared`."""
    settings = pipeline.settings.live
    activity = Activity(pipeline.settings, shared)

    def count_lost(lines: int) -> None:
        activity.counts["dropped", "log"] += lines

    async def keep_publishing() -> None:
        while True:
            await asyncio.sleep(_PUBLISH_SECONDS)
            activity.publish()

    decisions = None
    if settings.log:
        path = Path(settings.log).expanduser()
        decisions = DecisionLog(path, settings.log_bodies, count_lost)
    live = LivePipeline(pipeline, activity, decisions)
    publisher = asyncio.create_task(keep_publishing())
    try:
        yield live
    finally:
        publisher.cancel()
        await live.finish()
        if decisions:
            await decisions.close()
        activity.publish()
