"""Which strategies a search gets, and whether their result is kept. In doubt, it is not."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from qd_middleware.difficulty.model import EARLY_EXIT_SHARE
from qd_middleware.predictors.evidence import Need
from qd_middleware.rerank.gain import prospects
from qd_middleware.rerank.guard import Guard
from qd_middleware.rerank.ordering import Order, changes_the_top
from qd_middleware.rerank.signals import cosines
from qd_middleware.routing.case import Case
from qd_middleware.routing.prediction import predict
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import MODES, Stage, Strategy
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.reasons import Reason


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

    def exits_early(self, case: Case) -> bool:
        """Whether the early prediction is so easy that the hits need not be read."""
        return _may_pass(case) and (case.difficulty or 0) < _early_exit_share(case)

    async def reorder(self, case: Case) -> Case:
        """Set the pool's new order, or leave the case unordered if that promises too little."""
        if not case.search.plan.widens:
            case = await predict(case, counting=False)
        if _may_pass(case) and case.label == "very_easy":
            return case
        if obstacle := await self.obstacle(case):
            return replace(case, reason=obstacle)
        ranked = await self.rank(case)
        await case.budget.give_way()
        if _selective(case) and ranked.route != case.route and not case.search.plan.widens:
            note, worthwhile = await _weigh(ranked)
            case, ranked = (replace(c, notes=c.notes | {"router": note}) for c in (case, ranked))
            ranked = ranked if worthwhile else case
        ranked = await self._run(ranked, Stage.FINAL)
        if ranked.route == case.route:
            return case
        order = await _order(ranked)
        if changes_the_top(order):
            return replace(ranked, order=tuple(order.tolist()))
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
        for strategy in self._at(case.strategies, *stages):
            if strategy.stage > Stage.MATCHING:
                await case.budget.give_way()
            if proposal := await strategy.propose(case):
                await _check(case, strategy, proposal)
                case = case.accepting(strategy.name, proposal)
        return case

    def _at(self, names: tuple[str, ...], *stages: Stage) -> Iterator[Strategy]:
        return (s for name, s in self.strategies.items() if name in names and s.stage in stages)


def _selective(case: Case) -> bool:
    return case.mode == "auto" and not case.forced


def _may_pass(case: Case) -> bool:
    """A widened search never passes as easy, because its first pass failed the user."""
    search = case.search
    return _selective(case) and not (search.plan.widens or search.envelope.wants_senses)


def _early_exit_share(case: Case) -> float:
    """The usual share, within what leaves `effort` enough searches to choose from."""
    effort = case.settings.effort
    return min(1 - effort, max(EARLY_EXIT_SHARE, 1 - 2 * effort))


async def _order(case: Case) -> Order:
    return Guard.of(await case.evidence(Need.POOL), await case.pool()).order(case.ranking)


async def _weigh(case: Case) -> tuple[str, bool]:
    """Whether a reordering is among the most promising that `effort` allows, and a note on it."""
    needed = 1 - case.settings.effort / max(1 - _early_exit_share(case), 1e-9)
    embeddings = case.loader.so_far.embeddings
    if embeddings and embeddings.warm:
        inputs = prospects(case.ranking, await _order(case), cosines(embeddings))
        basis, merit = "Expected gain", case.model.score("gain", inputs)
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
