"""The `qd` object in a reply's body, with the confidence in the reply's own hits."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from qd_middleware.dsl import annotating
from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.dsl.bodies import inflated
from qd_middleware.dsl.replies import LARGEST_REPLY, SideResult
from qd_middleware.dsl.search import TOP
from qd_middleware.http.messages import Reply
from qd_middleware.routing.case import Case
from qd_middleware.routing.confidence import confidence_in
from qd_middleware.routing.decision import Answer, Decision
from qd_middleware.text.fields import detect_fields, document_text
from qd_middleware.util.errors import GiveUp


async def annotate(answer: Answer, case: Case | None) -> Answer:
    if (body := _json_of(answer.reply)) is None:
        return answer
    decision = await _with_confidence(answer.decisions[0], case, body)
    body = annotating.annotated(body, decision.annotation())
    return replace(answer, reply=annotating.carrying(answer.reply, body), decisions=[decision])


async def annotate_batch(
    answer: Answer, cases: Sequence[Case | None], wanted: Sequence[bool], strip_status: bool
) -> Answer:
    """`strip_status` says that the items' statuses were asked for by the proxy, not the caller."""
    if (body := _json_of(answer.reply)) is None:
        return answer
    items, decisions, written = annotating.batch_items(body), list(answer.decisions), []
    if len(decisions) not in (1, len(items)):
        return answer
    for number, item in enumerate(items):
        n = min(number, len(decisions) - 1)  # A batch that was relayed whole has one decision.
        item = annotating.without_status(item) if strip_status else item
        if wanted[n]:
            decisions[n] = await _with_confidence(decisions[n], cases[n], item)
            item = annotating.annotated(item, decisions[n].annotation())
        written.append(item)
    body = annotating.with_items(body, items, written)
    return replace(answer, reply=annotating.carrying(answer.reply, body), decisions=decisions)


def _json_of(reply: Reply) -> bytes | None:
    """None for an error, another format, or a reply that is too large to hold."""
    if reply.status != 200 or reply.stream:
        return None
    try:
        body = inflated(reply.headers, reply.body, LARGEST_REPLY)
    except Unreadable:
        return None
    return body if body.startswith(b"{") and body.rstrip().endswith(b"}") else None


async def _with_confidence(decision: Decision, case: Case | None, item: bytes) -> Decision:
    return replace(decision, confidence=await _confidence(case, decision, item) if case else None)


async def _confidence(case: Case, decision: Decision, item: bytes) -> float | None:
    """None for a count, or a reply that cannot be read."""
    try:
        result = msgspec.json.decode(item, type=SideResult)
    except (ValueError, RecursionError):
        return None
    sources = [hit.source for hit in result.hits.hits[:TOP]]
    if result.error or (not sources and (result.total or case.search.envelope.later_page)):
        return None
    saved = case.loader.sources.profile.layout
    fields = case.settings.fields or (saved.fields if saved else detect_fields(sources))
    texts = [document_text(source, fields) for source in sources]
    case = replace(case.under(decision.plan), difficulty=decision.difficulty)
    try:
        with suppress(TimeoutError, GiveUp):
            async with case.budget.start(case.settings.deadline_ms / 1000):
                return await confidence_in(case, texts)
        return await confidence_in(case, [""] * len(texts))
    finally:
        case.loader.abandon()
        case.budget.finish(late=False)
