"""Spending a costly model or a second query on the searches that are still doubtful."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from qd_middleware.candidates.probe import pool_of
from qd_middleware.candidates.source import Pool
from qd_middleware.dsl.plan import Pin, Plan
from qd_middleware.dsl.search import TOP
from qd_middleware.dsl.syntax import Role
from qd_middleware.predictors.confidence import confidence_model
from qd_middleware.rerank.ordering import without_ties
from qd_middleware.rerank.signals import standardised
from qd_middleware.routing.case import Case
from qd_middleware.routing.confidence import confidence_in
from qd_middleware.routing.decision_cache import DecisionCache, FirstPage
from qd_middleware.routing.pinning import pin
from qd_middleware.routing.router import Router
from qd_middleware.routing.strategy import Strategy
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.json_types import Json
from qd_middleware.util.reasons import FAILURES, Reason

_log = logging.getLogger(__name__)

Name = tuple[str, str]
"""A document's index and id."""


class _Opinion(NamedTuple):
    scores: dict[Name, float]
    """On any scale."""
    missing: float
    """The score of a document that it lacks."""
    weight: float = 1.0


async def escalate(
    case: Case, router: Router, cache: DecisionCache, first_page: FirstPage | None
) -> Case:
    """It has a deadline of its own, and a fault in it leaves the rescue as it was."""
    if not (strategies := router.escalations(case)) or case.reason in FAILURES:
        return case
    if router.exits_early(case) and len(case.ranking):
        return case
    if first_page is FirstPage.UNESCALATED and case.search.envelope.later_page:
        return replace(case, reason=Reason.FIRST_PAGE_FELL_BACK)
    try:
        async with case.budget.start(case.settings.escalation.deadline_ms / 1000):
            if (shown := await _with_results(case)) is None:
                return case
            if not (await shown.pool()).documents:
                return await _with_opinions(shown, strategies)
            key = await cache.reordering_key(shown)
            if not (escalated := await cache.recall_reordering(key, shown)):
                escalated = (
                    await _with_opinions(shown, strategies) if _is_doubtful(shown) else shown
                )
                escalated = await cache.keep_reordering(key, escalated)
            return await pin(escalated) if escalated.route != case.route else escalated
    except Exception as error:
        if not isinstance(error, GiveUp | TimeoutError):
            _log.warning("An escalation failed: %r", error)
        return replace(case, reason=Reason.ESCALATION_FAILED)
    finally:
        case.budget.finish(late=False)


async def _with_results(case: Case) -> Case | None:
    """The case with the hits that the rescue would return. None if they are not to be escalated."""
    search, side = case.search, case.searcher.side
    # A reranker or a vector search takes a negated word for a wish.
    if case.ambiguous or case.language.has_negation(search.plain_text):
        return None
    if not await case.matches():
        plain = all(term.role is Role.LOOSE for term in search.query_text.wording.terms)
        # As with loosening, a search that only its filters have emptied stays empty.
        if not plain or await side.total(case.searcher.index_wide.queries.text):
            return None
        return replace(case, results=Pool([], np.zeros(0), 0), confidence=0.0)
    if search.unranked or search.plan.similar:
        return None
    layout = await case.loader.layout()
    query = search.under(replace(search.plan, pins=case.pins)).queries.ranked
    body = {"query": query, "size": case.settings.escalation.depth, "_source": list(layout.fields)}
    results = pool_of(await side.search(body), search, layout, case.settings)
    if not results.documents or any(document.exact for document in results.documents):
        return None
    texts = [document.text for document in results.documents[:TOP]]
    return replace(case, results=results, confidence=await confidence_in(case, texts))


def _is_doubtful(case: Case) -> bool:
    percentile = confidence_model().percentile(case.confidence or 0)
    return case.forced or min(percentile, 1 - 1e-9) < case.settings.escalation.share


async def _with_opinions(case: Case, strategies: Sequence[Strategy]) -> Case:
    """Fuse the rescue's order with each strategy's. With no hits, a second query's hits answer."""
    results = await case.pool()
    ours = [(document.index, document.id) for document in results.documents]
    opinions: list[_Opinion] = []
    escalated = case
    for strategy in strategies:
        if (proposal := await strategy.propose(case)) is None:
            continue
        if proposal.second_query is not None:
            opinion = _by_rank(await _hits_of(case, proposal.second_query))
        elif proposal.ranking is not None and np.shape(proposal.ranking) == (len(ours),):
            scored = dict(zip(ours, map(float, proposal.ranking), strict=True))
            lowest = min(scored.values(), default=0)
            opinion = _Opinion(scored, lowest, case.settings.escalation.weight)
        else:
            raise GiveUp(Reason.BAD_PROPOSAL)
        if opinion.scores:
            opinions.append(opinion)
            notes = escalated.notes | {strategy.name: proposal.note}
            escalated = replace(escalated, route=(*escalated.route, strategy.name), notes=notes)
    if not opinions:
        return case
    fused = _fused([_by_rank(ours), *opinions] if ours else opinions)
    if not ours:
        similar = tuple(Pin(*name, 1 / (1 + rank)) for rank, name in enumerate(fused))
        answered = escalated.under(Plan(similar=similar))
        return replace(answered, reason=None) if await answered.matches() else case
    # The results' scores are dealt out again, and the last of them is above all other hits'.
    scores = np.pad(results.scores, (0, len(fused) - len(ours)), "edge").tolist()
    pins = [Pin(*name, score) for name, score in zip(fused, without_ties(scores), strict=True)]
    ids = {id for _, id in fused}
    return replace(escalated, pins=(*pins, *(pin for pin in case.pins if pin.id not in ids)))


async def _hits_of(case: Case, body: Json) -> list[Name]:
    """`post_filter` also confines the queries that cannot be wrapped, such as `hybrid`."""
    confined = {"post_filter": await case.allowed(), "size": case.settings.escalation.depth}
    result = await case.searcher.side.search(body | confined | {"_source": False})
    return [(hit.index, hit.id) for hit in result.hits.hits]


def _by_rank(order: Sequence[Name]) -> _Opinion:
    """The first ranks lie furthest apart. What an order lacks is put at twice its last rank."""
    scores = {name: -math.log1p(rank) for rank, name in enumerate(order, 1)}
    return _Opinion(scores, -math.log1p(2 * len(order)))


def _fused(opinions: Sequence[_Opinion]) -> list[Name]:
    """By a weighted sum of standard scores."""
    names = list({name: None for opinion in opinions for name in opinion.scores})
    total = np.zeros(len(names))
    for scores, missing, weight in opinions:
        total += weight * standardised(np.array([scores.get(name, missing) for name in names]))
    return [names[place] for place in np.argsort(-total, kind="stable")]
