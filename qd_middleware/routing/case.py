"""One search on its way through the pipeline: what is known so far, and what is planned."""

import math
from collections.abc import Collection

from msgspec.structs import replace

from qd_middleware.cluster.searcher import Pool, Searcher
from qd_middleware.config.settings import IndexSettings
from qd_middleware.difficulty.profile import Profile
from qd_middleware.dsl.plan import UNCHANGED, Plan
from qd_middleware.dsl.search import TextSearch
from qd_middleware.embedding.vectors import Vectors
from qd_middleware.predictors.catalogue import needs_of
from qd_middleware.predictors.evidence import Evidence, Floats, Need
from qd_middleware.routing.decision import Decision, Sense
from qd_middleware.routing.evidence_loader import EvidenceLoader
from qd_middleware.routing.layout import Layouts
from qd_middleware.routing.strategy import Proposal


class Case:
    """Its evidence is about the search under the plan so far: widening starts it afresh."""

    def __init__(
        self,
        search: TextSearch,
        settings: IndexSettings,
        profile: Profile,
        searcher: Searcher,
        layouts: Layouts,
        vectors: Vectors | None,
    ) -> None:
        self.original = self.search = search
        """`search` is the original under the plan so far."""
        self.settings = settings
        self.profile = profile
        self.searcher = searcher
        self._layouts = layouts
        self.vectors = vectors
        self.forced = False
        """The caller or a rule asked for the strategy: act wherever the promises allow."""
        self.easy = False
        """The top ten scores settled it as clearly easy. Side requests are unwelcome."""
        self.difficulty: float | None = None
        self.label: str | None = None
        self.reason: str | None = None
        self.plan = UNCHANGED
        self.route: list[str] = []
        self.notes: dict[str, str] = {}
        self.senses: tuple[Sense, ...] = ()
        self.values: dict[str, float] = {}
        """The predictors computed so far."""
        self._widened_by = 0
        self._start_over()

    def _start_over(self) -> None:
        suits = self.profile.embedder_suits
        self.gatherer = EvidenceLoader(
            self.search, self.settings, self.searcher, self._layouts, self.vectors, suits
        )
        self._ranking: Floats | None = None

    async def matches(self) -> int:
        return await self.gatherer.matches()

    async def pool(self) -> Pool:
        return await self.gatherer.pool()

    async def evidence(self, needs: Need) -> Evidence:
        return await self.gatherer.evidence(needs)

    async def predict(self, names: Collection[str]) -> dict[str, float]:
        """Some predictors, with only their evidence gathered."""
        await self.evidence(needs_of(*names))
        return self.gatherer.compute(names)

    @property
    def ranking(self) -> Floats:
        """The pool's scores as the strategies so far left them. Await `pool` first."""
        return self.gatherer.so_far.scores if self._ranking is None else self._ranking

    def accept(self, name: str, proposal: Proposal) -> None:
        self.route.append(name)
        self.notes[name] = proposal.note
        self.senses = proposal.senses or self.senses
        if proposal.text is not None or proposal.relaxation is not None:
            text, relaxation = proposal.text, proposal.relaxation
            plan = self.plan
            self.follow(
                replace(plan, text=text or plan.text, relaxation=relaxation or plan.relaxation)
            )
        elif proposal.ranking is not None:
            self._ranking = proposal.ranking

    def follow(self, plan: Plan) -> None:
        self.plan = plan
        self._widened_by = len(self.route)
        self.search = self.original.under(plan)
        self._start_over()

    def undo_ranking(self, kept: int) -> None:
        """Withdraw every strategy after the first `kept` of the route."""
        for name in self.route[kept:]:
            del self.notes[name]
        del self.route[kept:]
        self._ranking, self.senses = None, ()
        self.plan = replace(self.plan, pins=())

    def undo(self) -> None:
        self.undo_ranking(0)
        self.plan, self.search, self._widened_by = UNCHANGED, self.original, 0

    def give_up(self, reason: str) -> None:
        """Keep the cluster's order. A finished widening stays: counts and sorts follow it too."""
        self.undo_ranking(self._widened_by)
        self.reason = reason
        self.gatherer.abandon()

    def decision(self) -> Decision:
        return Decision(
            self.original.index,
            self.original.text,
            self.difficulty,
            self.label,
            tuple(self.route),
            self.reason,
            self.plan,
            self.senses,
            self.notes,
            {name: value for name, value in self.values.items() if not math.isnan(value)},
        )

    async def obstacle(self) -> str | None:
        """Why the shipped ways of reordering cannot be trusted with this pool, if they cannot."""
        texts = [document.text for document in (await self.pool()).documents]
        if len(texts) < 2:
            return "few_hits"
        if not any(texts):
            return "no_text_in_source"
        return None if self.forced or await self.gatherer.readable() else "unreadable_text"
