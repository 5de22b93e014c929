"""One search on its way through the cascade."""

import dataclasses
import math
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from qd_middleware.candidates.shortlist import Shortlist
from qd_middleware.candidates.source import Pool
from qd_middleware.cluster.admission import Budget
from qd_middleware.cluster.searcher import Searcher
from qd_middleware.config.settings import IndexSettings
from qd_middleware.difficulty.model import Model
from qd_middleware.dsl.plan import Pin, Plan
from qd_middleware.dsl.search import TextSearch
from qd_middleware.predictors.evidence import Evidence, Floats, Need
from qd_middleware.rerank.signals import Signals
from qd_middleware.routing.decision import Decision, Sense
from qd_middleware.routing.evidence_loader import EvidenceLoader
from qd_middleware.routing.proposal import Proposal
from qd_middleware.text.language import Language
from qd_middleware.util.json_types import Json
from qd_middleware.util.reasons import Reason


class Case(msgspec.Struct, frozen=True):
    """What is known and planned so far. A stage returns a new case, and changes nothing else."""

    loader: EvidenceLoader
    mode: str = "auto"
    strategies: tuple[str, ...] = ()
    """The strategies that may run."""
    forced: bool = False
    """The caller or a rule asked for them by name, so they act wherever the promises allow."""

    difficulty: float | None = None
    label: str | None = None
    predictors: Mapping[str, float] = {}
    ambiguity: float | None = None
    """None for a long query, and while the hits' vectors are unknown."""
    confidence: float | None = None
    reason: Reason | None = None

    shortlist: Shortlist | None = None
    """The candidates, when they are ranked by what the snapshot holds of them."""
    route: tuple[str, ...] = ()
    """The strategies whose proposals were accepted."""
    notes: dict[str, str] = {}
    senses: tuple[Sense, ...] = ()
    suggestion: str | None = None
    scores: Floats | None = None
    """The pool's scores, once a strategy has changed them."""
    adjustment: Floats | float = 0.0
    """The part of `scores` that does not come from the ranking model."""
    signals: Mapping[str, Signals] = {}
    """What the ranking model scored, by strategy. Training fits the weights to these."""
    pins: tuple[Pin, ...] = ()
    results: Pool | None = None
    """The top hits after the rescue. During escalation, they are the pool."""

    @property
    def ambiguous(self) -> bool:
        return (self.ambiguity or 0) >= 1 / 2

    @property
    def search(self) -> TextSearch:
        """The caller's search, as corrected and loosened so far."""
        return self.loader.search

    @property
    def settings(self) -> IndexSettings:
        return self.loader.sources.settings

    @property
    def model(self) -> Model:
        return self.loader.sources.profile.model

    @property
    def first_model(self) -> Model:
        """The model for the early exit, which comes before any hit is looked up in the snapshot."""
        return (self.loader.sources.snapshot and self.model.snapshot) or self.model

    @property
    def ranking_model(self) -> Model:
        """The model for this case's candidates."""
        return (self.shortlist and self.model.snapshot) or self.model

    @property
    def language(self) -> Language:
        return self.loader.sources.profile.language

    @property
    def searcher(self) -> Searcher:
        return self.loader.searcher

    @property
    def budget(self) -> Budget:
        return self.loader.sources.side.budget

    @property
    def ranking(self) -> Floats:
        """The pool's scores as the strategies so far left them. Await `pool` first."""
        if self.results:
            return self.results.scores
        if self.scores is not None:
            return self.scores
        if self.shortlist and self.shortlist.neighbours:
            return self.shortlist.pool.scores
        return self.loader.so_far.scores

    async def matches(self) -> int:
        return await self.loader.matches()

    async def pool(self) -> Pool:
        if self.results:
            return self.results
        return self.shortlist.pool if self.shortlist else await self.loader.pool()

    async def allowed(self) -> Json:
        """A filter for what a second query may find: the search's own hits, if it has any.

        With none, it may find anything, so that a facet returns what it counted. The caller's
        filters then choose among those documents.
        """
        return self.search.queries.probe if await self.matches() else {"match_all": {}}

    async def evidence(self, needs: Need) -> Evidence:
        return await self.loader.load(needs)

    def under(self, plan: Plan) -> "Case":
        """This case with the text read another way. Its evidence starts afresh."""
        return replace(self, loader=EvidenceLoader(self.search.under(plan), self.loader.sources))

    def accepting(self, name: str, proposal: Proposal) -> "Case":
        if proposal.suggestion:
            suggested = replace(self, suggestion=proposal.suggestion)
            rest = dataclasses.replace(proposal, suggestion=None)
            return suggested.accepting(name, rest) if rest.widens else suggested
        notes, senses = self.notes | {name: proposal.note}, proposal.senses or self.senses
        case = replace(self, route=(*self.route, name), notes=notes, senses=senses)
        if proposal.widens:
            plan = self.search.plan
            shown = proposal.text if proposal.shown is None else proposal.shown
            relaxation = proposal.relaxation or plan.relaxation
            readings = plan.readings if proposal.text is None else proposal.readings
            text = proposal.text or plan.text
            case = case.under(Plan(text, relaxation, (), shown, readings, proposal.similar))
            if proposal.top_hits:
                case.loader.take_top_hits(proposal.top_hits)
            return case
        if proposal.ranking is None:
            return case
        if proposal.signals is None:
            adjustment = self.adjustment + proposal.ranking - self.ranking
            return replace(case, scores=proposal.ranking, adjustment=adjustment)
        signals = {**self.signals, name: proposal.signals}
        return replace(case, scores=proposal.ranking + self.adjustment, signals=signals)

    def decision(self) -> Decision:
        return Decision(
            self.search.index,
            self.search.query_text.typed,
            self.difficulty,
            self.label,
            self.route,
            self.reason,
            replace(self.search.plan, pins=self.pins),
            self.senses,
            self.notes,
            {name: value for name, value in self.predictors.items() if not math.isnan(value)},
            suggestion=self.suggestion,
            ambiguity=self.ambiguity,
            confidence=self.confidence,
        )
