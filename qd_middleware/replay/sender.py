"""Sending a log's searches through the pipeline, with bounded concurrency and rate."""

import asyncio
import re
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from msgspec.structs import replace

from qd_middleware.cluster.restrictions import Restrictions
from qd_middleware.cluster.template import Template, choose_template
from qd_middleware.evaluation.lookup import Lookup, complete_hits
from qd_middleware.http.messages import Reply, Request, Transport
from qd_middleware.http.offline import BUSY, checked, search_request
from qd_middleware.pipeline.pipeline import Pipeline
from qd_middleware.replay.checkpoint import Checkpoint
from qd_middleware.replay.outcome import DistinctSearch, Outcome, Page
from qd_middleware.routing.decision import Decision
from qd_middleware.util.concurrency import for_each
from qd_middleware.util.errors import ClusterUnreachable, QdError
from qd_middleware.util.json_types import Json

_TOOK = re.compile(rb'"took" ?: ?(\d+)')
_HITS_KEPT = 100


class ClusterUnavailable(QdError):
    """The cluster is busy or refuses the credentials, so the replay must stop."""


@dataclass
class _Trace:
    request: Request
    original_reply: Reply | None = None
    took: int = 0
    restrictions: Restrictions = field(default_factory=Restrictions)


_trace: ContextVar[_Trace] = ContextVar("trace")


class TracingTransport:
    """A `Transport` that adds up each search's `took`, and keeps the original request's reply."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def send(self, request: Request) -> Reply:
        reply = await self._transport.send(request)
        if trace := _trace.get(None):
            trace.took += _took(reply)
            trace.restrictions = trace.restrictions.learning(reply.body)
            if request == trace.request:
                trace.original_reply = reply
        return reply


@dataclass(frozen=True)
class SendOptions:
    mode: str | None = None
    template: Template | None = None
    id_field: str | None = None
    concurrency: int = 4
    rate: float | None = None
    """The most logged searches to send in a second."""


@dataclass
class Sender:
    pipeline: Pipeline
    """The pipeline must send through a `TracingTransport`."""
    transport: Transport
    options: SendOptions
    _templates: dict[str, Template] = field(default_factory=dict)
    _unfiltered: set[str] = field(default_factory=set)
    """The indices that give `_source` whole or not at all."""

    async def send_all(self, checkpoint: Checkpoint, advance: Callable[[int], None]) -> None:
        next_start = 0.0

        async def send(pending: tuple[bytes, DistinctSearch]) -> None:
            nonlocal next_start
            key, search = pending
            if self.options.rate:
                start = max(next_start, time.monotonic())
                next_start = start + 1 / self.options.rate
                await asyncio.sleep(start - time.monotonic())
            try:
                outcome = await self._outcome(search)
            except (ClusterUnreachable, ClusterUnavailable):
                raise
            except QdError as error:
                outcome = Outcome(error=str(error))
            checkpoint.save(key, outcome)
            advance(1)

        await for_each(send, checkpoint.pending(), self.options.concurrency)

    async def _outcome(self, search: DistinctSearch) -> Outcome:
        lookup = Lookup(self.transport, search.index, self.options.id_field)
        filtered = search.index not in self._unfiltered
        source = {"_source": lookup.id_source if filtered else True}
        request = search_request(search.index, await self._body(search) | source)
        if search.parameters:
            request = replace(request, target=f"{request.target}?{search.parameters}")
        _trace.set(trace := _Trace(request))
        answer = await self.pipeline.answer(request, self.options.mode)
        if filtered and not trace.restrictions.filters_source:
            self._unfiltered.add(search.index)
            return await self._outcome(search)
        after = _page(answer.reply, lookup)
        original = trace.original_reply or await self.transport.send(request)
        decision = answer.decisions[0] if answer.decisions else Decision()
        # Pins and predictors are most of a decision's bytes, and the report shows neither.
        plan = replace(decision.plan, pins=())
        return Outcome(
            before=after if original is answer.reply else _page(original, lookup),
            after=after,
            decision=replace(decision, plan=plan, predictors={}),
            took_before=_took(original),
            took_after=trace.took,
        )

    async def _body(self, search: DistinctSearch) -> Json:
        body = search.body
        if body is None:
            if not (template := self.options.template or self._templates.get(search.index)):
                template = await choose_template(None, self.transport, search.index)
                self._templates[search.index] = template
            body = template.render(search.text or "")
        # The comparison needs each hit's id, which `stored_fields` can remove.
        return {name: value for name, value in body.items() if name != "stored_fields"}


def _page(reply: Reply, lookup: Lookup) -> Page:
    try:
        body = checked(reply)
    except QdError as error:
        if reply.status in (401, *BUSY):
            raise ClusterUnavailable(str(error)) from error
        raise
    hits = complete_hits(body)
    total = body.get("hits", {}).get("total", {}).get("value", len(hits))
    return Page(total, [lookup.id_of(hit) for hit in hits[:_HITS_KEPT]])


def _took(reply: Reply) -> int:
    found = _TOOK.search(reply.body, 0, 64)  # `took` is a reply's first key.
    return int(found[1]) if found else 0
