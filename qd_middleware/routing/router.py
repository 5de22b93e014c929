"""Which strategies a search gets. In doubt, none."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from qd_middleware.difficulty.model import SETTLED
from qd_middleware.predictors.evidence import Need
from qd_middleware.rerank.gain import prospects
from qd_middleware.rerank.ordering import Guard, pins
from qd_middleware.rerank.signals import cosines
from qd_middleware.routing.case import Case
from qd_middleware.routing.decision_cache import Memory, Reading
from qd_middleware.routing.strategy import Proposal, Stage, Strategy
from qd_middleware.text.words import STOP_WORDS, words
from qd_middleware.util.errors import GiveUp


def settled_share(effort: float) -> float:
    """The share of queries that their top ten scores settle as easy."""
    return min(1 - effort, max(SETTLED, 1 - 2 * effort))


class Router:
    def __init__(self, strategies: Mapping[str, Strategy]) -> None:
        self.strategies = strategies

    async def widen(self, case: Case, names: Collection[str], memory: Memory) -> None:
        """Correct and relax the text, unless an earlier search has settled how it is read."""
        if reading := await memory.reading():
            if all(await case.searcher.frequencies(_unvouched(case, reading))):
                _follow(case, reading)
            return
        try:
            await self._run(case, names, Stage.TEXT, Stage.MATCHING)
        except BaseException:
            case.undo()
            raise
        finally:
            memory.note_reading(case.plan, {name: case.notes[name] for name in case.route})

    async def reorder(self, case: Case, names: Collection[str], *, selective: bool) -> None:
        """With `selective`, only where the new order is expected to win enough."""
        widened_by = len(case.route)
        await self._run(case, names, Stage.WORDS, Stage.MEANING)
        await case.searcher.give_way()
        if selective and case.route[widened_by:] and not await self._worthwhile(case):
            case.undo_ranking(widened_by)
        await self._run(case, names, Stage.FINAL)
        if case.route[widened_by:]:
            order = Guard.of(await case.evidence(Need.POOL)).order(case.ranking)
            case.plan = replace(case.plan, pins=pins(await case.pool(), order))
            if selective and not case.plan.pins and not case.senses:
                case.undo_ranking(widened_by)

    async def _worthwhile(self, case: Case) -> bool:
        if case.search is not case.original:  # Its first pass failed the user, whatever the score.
            return True
        effort, evidence = case.settings.effort, await case.evidence(Need.POOL)
        needed = 1 - effort / max(1 - settled_share(effort), 1e-9)
        if evidence.meaning and evidence.meaning.whole:
            order = Guard.of(evidence).order(case.ranking)
            inputs = prospects(case.ranking, order, cosines(evidence.meaning))
            basis, merit = "Expected gain", case.profile.model.score("gain", inputs)
        else:  # Gains are learned on embedded pools, and a weaker ranking would understate them.
            basis, merit = "Too few vectors to expect a gain from. Difficulty", case.difficulty or 0
        case.notes["router"] = f"{basis}: {merit:.2f}, where a rescue needs {needed:.2f}."
        return merit >= needed

    async def _run(self, case: Case, names: Collection[str], *stages: Stage) -> None:
        for name, strategy in self.strategies.items():
            if name not in names or strategy.stage not in stages:
                continue
            if strategy.stage > Stage.MATCHING:
                await case.searcher.give_way()
            if proposal := await strategy.propose(case):
                await _check(case, strategy, proposal)
                case.accept(name, proposal)


async def keep_reading(case: Case, memory: Memory) -> None:
    """For a search that was cut short: read its text as before, or have later ones read it so."""
    if case.search is case.original:
        reading = await memory.reading()
        if reading and not _unvouched(case, reading):
            _follow(case, reading)
        else:
            memory.note_reading(case.plan, {})


def _unvouched(case: Case, reading: Reading) -> list[str]:
    """Corrections made under wider filters. These may be a tenant's, whose documents lack them."""
    if reading.plan.text is None or reading.filters == case.search.filters:
        return []
    return sorted(set(words(reading.plan.text)) - set(words(case.search.text)) - STOP_WORDS)


def _follow(case: Case, reading: Reading) -> None:
    if reading.notes:
        case.route.extend(reading.notes)
        case.follow(reading.plan)
        same = reading.filters == case.search.filters
        inherited = dict.fromkeys(reading.notes, "Read as it was before a filter was added.")
        case.notes.update(reading.notes if same else inherited)


async def _check(case: Case, strategy: Strategy, proposal: Proposal) -> None:
    """A strategy may be the user's own, so hold it to its stage."""
    if strategy.stage <= Stage.MATCHING:
        fits = proposal.ranking is None
    else:
        size = len((await case.pool()).documents)
        fits = proposal.text is None and proposal.relaxation is None
        fits &= proposal.ranking is None or len(proposal.ranking) == size
    if not fits:
        raise GiveUp("bad_proposal")
