"""One search on its way through the pipeline: what is known so far, and what is planned."""

import asyncio
import math
import time
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from qd_middleware.cluster.layout import Layouts
from qd_middleware.cluster.messages import Reply
from qd_middleware.cluster.searcher import Pool, Searcher
from qd_middleware.decision import Decision, Sense
from qd_middleware.difficulty.profile import Profile
from qd_middleware.language.embedder import Query, unpack
from qd_middleware.language.readability import readable
from qd_middleware.language.terms import Terms, encode
from qd_middleware.language.vectors import Vectors
from qd_middleware.predictors import feedback, linguistic
from qd_middleware.predictors.catalogue import PREDICTORS, needs_of
from qd_middleware.predictors.evidence import Evidence, Floats, Meaning, Need, Statistics
from qd_middleware.request.plan import UNCHANGED, Plan
from qd_middleware.request.replies import Shown, glance
from qd_middleware.request.search import TextSearch
from qd_middleware.routing.strategy import Proposal
from qd_middleware.settings import IndexSettings

_MOST_COUNTED = 64
_SPELL_SECONDS = 0.0004
_TO_FINISH = 0.3
"""The share of the deadline that embedding leaves for ranking and the final search."""


class Case:
    """Evidence is gathered on first use and kept until the text or the matching changes."""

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
        self.reply: Reply | None = None
        """To the caller's own request, if it has been sent."""
        self._shown: Shown | None = None
        self._widened_by = 0
        self._start_over()

    def _start_over(self) -> None:
        self._evidence = Evidence(self.search.plain_text)
        self._gathered = Need.TEXT
        self._pool: Pool | None = None
        self._query: asyncio.Future[Query] | None = None
        self._is_readable: bool | None = None
        self._matches: int | None = None
        self._ranking: Floats | None = None

    def anticipate(self) -> object:
        """Work out what `glance` and the screen will ask about the request."""
        search = self.search
        return search.reply_holds_total, search.weight, self._evidence.words

    def glance(self) -> None:
        """Learn what the caller's own reply shows, at no cost to the cluster."""
        if not self.reply or not (seen := glance(self.reply)):
            return
        self._shown = Shown(self.reply)
        if self.search.reply_holds_total:
            self._matches = seen.total
        if self.search.reply_holds_top:
            unit = self.searcher.score_unit
            self._evidence.scores = np.array([score / unit for score in seen.scores[:10]])
            self._gathered = Need.TOP_SCORES

    def shown(self, word: str) -> bool:
        """Whether a word stands in the hits of the caller's own reply. False proves nothing."""
        return self._shown is not None and word in self._shown

    async def matches(self) -> int:
        """Hits under the plan so far, before any `post_filter`. Exact up to `few_hits`."""
        if self._matches is None and self._pool and self._pool.total >= self.settings.few_hits:
            return self._pool.total
        if self._matches is None:
            query = self.search.match_query
            self._matches = await self.searcher.total(query, self.settings.few_hits)
        return self._matches

    async def fields(self) -> tuple[str, ...]:
        """The `_source` fields that hold the documents' text."""
        return (await self._layouts.of(self.search.index, self.settings, self.searcher)).fields

    async def pool(self) -> Pool:
        """The top hits under the plan so far, with the text's own scores."""
        if self._pool is None:
            layout = await self._layouts.of(self.search.index, self.settings, self.searcher)
            self._pool = await self.searcher.probe(self.search.probe_query, layout)
            self._evidence.scores = self._pool.scores / self.searcher.score_unit
            self._gathered |= Need.TOP_SCORES
        return self._pool

    @property
    def ranking(self) -> Floats:
        """The pool's scores as the strategies so far left them. Await `pool` first."""
        return self._evidence.scores if self._ranking is None else self._ranking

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
        if self._query:
            self._query.cancel()  # Or, under load, later searches would queue behind it.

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
        return None if self.forced or await self._readable() else "unreadable_text"

    async def predict(self, names: Iterable[str]) -> dict[str, float]:
        """Some predictors, with only their evidence gathered."""
        names = tuple(names)
        await self.gather(names)
        return self.compute(names)

    async def gather(self, names: Iterable[str]) -> None:
        await self.evidence(needs_of(*names))

    def can_compute(self, names: Iterable[str]) -> bool:
        return needs_of(*names) in self._gathered

    def compute(self, names: Iterable[str]) -> dict[str, float]:
        return {name: PREDICTORS[name](self._evidence) for name in names}

    async def evidence(self, needs: Need, then: Need = Need.TEXT) -> Evidence:
        """`then` is what will be wanted next: a start is made on it."""
        if needs in self._gathered:
            return self._evidence
        evidence, missing = self._evidence, needs & ~self._gathered
        # These two run while the cluster searches for the pool.
        statistics: asyncio.Future[Statistics] | None = None
        embeds = Need.MEANING in missing | then and self.profile.embedder_suits
        if embeds and self.vectors and self._query is None:
            self.searcher.admit()
            self._query = self.vectors.query(evidence.text)
        if Need.STATISTICS in missing:
            statistics = asyncio.ensure_future(self._statistics(evidence.words[:_MOST_COUNTED]))
        try:
            if missing & ~(Need.STATISTICS | Need.PARSE):
                texts = [document.text for document in (await self.pool()).documents]
                if missing & ~Need.TOP_SCORES and Need.POOL not in self._gathered:
                    evidence.terms = await _terms(evidence.text, texts, self.searcher)
                    self._gathered |= Need.POOL
                if Need.MEANING in missing and self._query and await self._readable():
                    asked = await self._query
                    evidence.importance = asked.importance
                    evidence.meaning = await self._meaning(asked, texts)
            if statistics:
                evidence.statistics = await statistics
        finally:
            if statistics and not statistics.cancel() and not statistics.cancelled():
                statistics.exception()  # Marks it as seen: the first failure is the one raised.
        if Need.BACKGROUND in missing:
            evidence.background = await self._background(evidence)
        if Need.FEEDBACK in missing:
            evidence.feedback = await self._feedback(evidence)
        if Need.PARSE in missing:
            evidence.parse = await asyncio.to_thread(linguistic.analyze, evidence.text)
        self._gathered |= needs
        return evidence

    async def _statistics(self, words: list[str]) -> Statistics:
        frequencies = await self.searcher.frequencies(words)
        return Statistics(await self.searcher.size(), np.array(frequencies, float))

    async def _readable(self) -> bool:
        if self._is_readable is None:
            texts = [document.text for document in (await self.pool()).documents]
            english = self.vectors is None or self.vectors.embedder.english_only
            self._is_readable = readable(self._evidence.text, texts, english)
        return self.profile.embedder_suits and self._is_readable

    async def _meaning(self, query: Query, texts: list[str]) -> Meaning | None:
        assert self.vectors
        deadline, margin = self.searcher.deadline, _TO_FINISH * self.settings.deadline_ms / 1000
        packed = await self.vectors.documents(texts, deadline and deadline - margin)
        await self.searcher.give_way()
        known = np.array([bool(v and text) for v, text in zip(packed, texts, strict=True)])
        if known.sum() < min(3, len(texts)):
            return None
        blank = bytes(self.vectors.embedder.dimensions)
        return Meaning(query.vector, unpack([vector or blank for vector in packed]), known)

    async def _background(self, evidence: Evidence) -> dict[int, float]:
        columns = feedback.likeliest(evidence, feedback.CLARITY_TERMS)
        frequencies = await self.searcher.frequencies(evidence.terms.spell(columns))
        size = max(await self.searcher.size(), 1)
        return {column: count / size for column, count in zip(columns, frequencies, strict=True)}

    async def _feedback(self, evidence: Evidence) -> list[int]:
        words = evidence.terms.spell(feedback.likeliest(evidence, feedback.FEEDBACK_TERMS))
        if not words:
            return []
        query = self.searcher.visible(self.search.word_query(" ".join(words)))
        hits = await self.searcher.pool(query, feedback.FEEDBACK_DEPTH, ())
        ranks = {(d.index, d.id): rank for rank, d in enumerate((await self.pool()).documents)}
        return [ranks.get((hit.index, hit.id), -1) for hit in hits.documents]


async def _terms(query: str, texts: list[str], searcher: Searcher) -> Terms:
    """Splitting unseen documents is the longest work on the event loop, so it gives way often."""
    since, sequences = -math.inf, []
    for text in texts:
        if time.monotonic() - since > _SPELL_SECONDS:
            await searcher.give_way()
            since = time.monotonic()
        sequences.append(encode(text))
    await searcher.give_way()
    terms = Terms(query, texts, sequences)
    await searcher.give_way()
    return terms
