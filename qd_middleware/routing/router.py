"""Which strategies a search gets, and whether their result is kept. In doubt, it is not."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from qd_middleware.dsl.plan import Pin
from qd_middleware.predictors.evidence import Floats, Need
from qd_middleware.rerank.gain import prospects
from qd_middleware.rerank.guard import Guard
from qd_middleware.rerank.ordering import pins, shortlist_pins
from qd_middleware.rerank.signals import cosines
from qd_middleware.routing.ambiguity import predict_ambiguity, screen_ambiguity
from qd_middleware.routing.case import Case
from qd_middleware.routing.prediction import predict
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import MODES, SnapshotUse, Stage, Strategy
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.reasons import Reason

_UNMATCHED = 0.5
"""A top hit that shows only this share of the query's words is no easy answer."""


class Router:
    def __init__(self, strategies: Mapping[str, Strategy]) -> None:
        self.strategies = strategies
        self._offering_senses = [
            name for name, each in strategies.items() if getattr(each, "offers_senses", False)
        ]

    def prepare(self, case: Case) -> None:
        for strategy in self._at(case.settings.strategies, Stage.TEXT, Stage.MATCHING):
            if prepare := getattr(strategy, "prepare", None):
                prepare(case)

    def route(self, case: Case) -> Case:
        """Choose the strategies by the mode, or by the index's rule for the predicted class."""
        routes = case.settings.routes if case.mode == "auto" else {}
        named = routes.get(case.label or "", routes.get("*"))
        if case.mode not in MODES:
            named = tuple(case.mode.split(","))
        strategies = case.settings.strategies if named is None else named
        if case.search.envelope.wants_senses:
            strategies = (*strategies, *self._offering_senses)
        return replace(case, strategies=strategies, forced=named is not None)

    async def widen(self, case: Case) -> Case:
        """Respell and loosen the text. If the search still has no hits, it is left as typed."""
        widened = await self._run(case, Stage.TEXT, Stage.MATCHING)
        plan = widened.search.plan
        doubtful = plan.text and not plan.relaxation and case.search.query_text.conjunctive
        return case if doubtful and not await widened.matches() else widened

    async def screen(self, case: Case) -> Case:
        """Predict ambiguity before the early exit, since an ambiguous query's scores look good."""
        return await screen_ambiguity(case) if self._disambiguates(case) else case

    def exits_early(self, case: Case) -> bool:
        """Whether the early prediction is so easy that the hits need not be read."""
        unmatched = case.predictors.get("first_words", 1) <= _UNMATCHED
        return (
            _may_pass(case) and (case.difficulty or 0) < _early_exit_share(case) and not unmatched
        )

    async def choose_candidates(self, case: Case) -> Case:
        """Use the snapshot where it holds the hits, and send no probe unless one is needed."""
        uses = [*map(_use, self._active(case, Stage.WORDS, Stage.MEANING, Stage.FINAL))]
        if SnapshotUse.RANKS not in uses:
            return case
        shortlist = (await case.evidence(Need.SNAPSHOT)).shortlist
        reads_text = SnapshotUse.NONE in uses or (case.forced and len(uses) > 1)
        # The snapshot cannot tell which documents a loosened search matches.
        if shortlist and (reads_text or shortlist.is_narrow or case.search.plan.relaxation):
            shortlist = await case.loader.shortlist_of(await case.loader.pool(), False)
        return replace(case, shortlist=shortlist)

    async def reorder(self, case: Case) -> Case:
        """Set the pool's new order, or leave the case unordered if that promises too little."""
        if not case.search.plan.widens:
            case = await predict(case, counting=False)
        if self._disambiguates(case) and not case.loader.sources.snapshot:
            case = await predict_ambiguity(case)
        if _may_pass(case) and case.label == "very_easy" and not case.shortlist:
            return case
        if obstacle := await self.obstacle(case):
            return replace(case, reason=obstacle)
        ranked = await self.rank(case)
        await case.budget.give_way()
        guard = await guard_of(case)
        if _selective(case) and ranked.route != case.route and not case.search.plan.widens:
            note, worthwhile = _weigh(ranked, guard)
            case, ranked = (replace(c, notes=c.notes | {"router": note}) for c in (case, ranked))
            ranked = ranked if worthwhile else case
        ranked = await self._run(ranked, Stage.FINAL)
        if ranked.route == case.route:
            return case
        if pinned := await _pins(ranked, guard):
            return replace(ranked, pins=pinned)
        return case if _selective(case) and not ranked.senses else ranked

    async def rank(self, case: Case) -> Case:
        """Score the pool. Training calls this too, so it fits the chain that is served."""
        return await self._run(case, Stage.WORDS, Stage.MEANING)

    async def obstacle(self, case: Case) -> Reason | None:
        """Why this pool cannot be reordered, if it cannot."""
        pool = await case.pool()
        texts = [document.text for document in pool.documents]
        if len(texts) < 2:
            return Reason.FEW_HITS
        # Boosts act on the new scores too, and could lift another hit past an exact match.
        if case.search.boosted and any(document.exact for document in pool.documents):
            return Reason.EXACT_MATCH
        if not any(texts):
            return Reason.DOCUMENTS_TOO_LARGE if pool.too_large else Reason.NO_TEXT_IN_SOURCE
        return None if case.forced or await case.loader.readable() else Reason.UNREADABLE_TEXT

    async def _run(self, case: Case, *stages: Stage) -> Case:
        for strategy in self._active(case, *stages):
            if case.shortlist and not case.forced and _use(strategy) is SnapshotUse.STANDS_ASIDE:
                continue
            if strategy.stage > Stage.MATCHING:
                await case.budget.give_way()
            if proposal := await strategy.propose(case):
                await _check(case, strategy, proposal)
                case = case.accepting(strategy.name, proposal)
        return case

    def escalations(self, case: Case) -> list[Strategy]:
        named = self._at(case.strategies, Stage.ESCALATION)
        return [each for each in named if getattr(each, "is_set_up", lambda _: True)(case)]

    def _disambiguates(self, case: Case) -> bool:
        return not case.forced and any(name in case.strategies for name in self._offering_senses)

    def _active(self, case: Case, *stages: Stage) -> Iterator[Strategy]:
        """An ambiguous query gets its senses in place of feedback, which pulls toward one."""
        for strategy in self._at(case.strategies, *stages):
            if strategy.name in self._offering_senses:
                wanted = case.ambiguous or case.search.envelope.wants_senses
            else:
                wanted = not (case.ambiguous and getattr(strategy, "uses_feedback", False))
            if wanted or case.forced:
                yield strategy

    def _at(self, names: tuple[str, ...], *stages: Stage) -> Iterator[Strategy]:
        return (s for name, s in self.strategies.items() if name in names and s.stage in stages)


def _use(strategy: Strategy) -> SnapshotUse:
    return getattr(strategy, "with_snapshot", SnapshotUse.NONE)


def _selective(case: Case) -> bool:
    return case.mode == "auto" and not case.forced


def _may_pass(case: Case) -> bool:
    """A widened search never passes as easy, because its first pass failed the user."""
    search = case.search
    wants_senses = case.ambiguous or search.envelope.wants_senses
    return _selective(case) and not (search.plan.widens or wants_senses)


def _effort(case: Case) -> float:
    chosen = case.settings.effort
    return case.first_model.usual_effort if chosen is None else chosen


def _early_exit_share(case: Case) -> float:
    """The usual share, within what leaves `effort` enough searches to choose from."""
    effort = _effort(case)
    return min(1 - effort, max(case.first_model.early_exit_share, 1 - 2 * effort))


async def guard_of(case: Case) -> Guard:
    if case.shortlist:
        return Guard.of_shortlist(case.loader.so_far, case.shortlist)
    guard = Guard.of(await case.evidence(Need.POOL), await case.pool())
    return guard.for_senses(case.search.on_other_fields) if case.ambiguous else guard


def cosines_of(case: Case) -> Floats | None:
    """Each candidate's cosine with the query, if nearly all of them have a vector."""
    if case.shortlist:
        return case.shortlist.passage_cosines
    embeddings = case.loader.so_far.embeddings
    return cosines(embeddings) if embeddings and embeddings.warm else None


async def _pins(case: Case, guard: Guard) -> tuple[Pin, ...]:
    pool = await case.pool()
    order = guard.order(case.ranking)
    if guard.hits == len(order):
        return pins(pool, order)
    return shortlist_pins(pool, guard.hits, order[~guard.excluded[order]], case.ranking)


def _weigh(case: Case, guard: Guard) -> tuple[str, bool]:
    """Whether a reordering is among the most promising that `effort` allows, and a note on it."""
    needed = 1 - _effort(case) / max(1 - _early_exit_share(case), 1e-9)
    if (closeness := cosines_of(case)) is not None:
        inputs = prospects(case.ranking, guard.order(case.ranking), closeness)
        basis, merit = "Expected gain", case.ranking_model.score("gain", inputs)
    else:  # Gains are learned on embedded pools, and a weaker ranking would understate them.
        basis, merit = "Too few vectors to expect a gain from. Difficulty", case.difficulty or 0
    return f"{basis}: {merit:.2f}, where a rescue needs {needed:.2f}.", merit >= needed


async def _check(case: Case, strategy: Strategy, proposal: Proposal) -> None:
    """A strategy may be the user's own, so hold it to its stage."""
    if strategy.stage <= Stage.MATCHING:
        fits = proposal.ranking is None
    else:
        shape = (len((await case.pool()).documents),)
        fits = not proposal.widens and (
            proposal.ranking is None or np.shape(proposal.ranking) == shape
        )
    if not fits:
        raise GiveUp(Reason.BAD_PROPOSAL)
