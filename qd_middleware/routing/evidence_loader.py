"""The evidence about one text and what it matches, each part gathered on first use."""

import asyncio
import math
import time
from collections.abc import Iterable

import numpy as np

from qd_middleware.cluster.searcher import Pool, Searcher
from qd_middleware.config.settings import IndexSettings
from qd_middleware.dsl.replies import Shown, glance
from qd_middleware.dsl.search import TextSearch
from qd_middleware.embedding.embedder import Query, unpack
from qd_middleware.embedding.vectors import Vectors
from qd_middleware.http.messages import Reply
from qd_middleware.predictors import feedback, linguistic
from qd_middleware.predictors.catalogue import PREDICTORS
from qd_middleware.predictors.evidence import Embeddings, Evidence, Need, Statistics
from qd_middleware.routing.layout import Layouts
from qd_middleware.text.language_detection import readable
from qd_middleware.text.terms import Terms, encode

_MOST_COUNTED = 64
_SPELL_SECONDS = 0.0004
_TO_FINISH = 0.3
"""The share of the deadline that embedding leaves for ranking and the final search."""


class EvidenceLoader:
    def __init__(
        self,
        search: TextSearch,
        settings: IndexSettings,
        searcher: Searcher,
        layouts: Layouts,
        vectors: Vectors | None,
        embedder_suits: bool,
    ) -> None:
        self._search = search
        self._settings = settings
        self._searcher = searcher
        self._layouts = layouts
        self._vectors = vectors
        self._embedder_suits = embedder_suits
        self.so_far = Evidence(search.plain_text)
        self._gathered = Need.TEXT
        self._pool: Pool | None = None
        self._query: asyncio.Future[Query] | None = None
        self._is_readable: bool | None = None
        self._matches: int | None = None
        self._shown: Shown | None = None

    def anticipate(self) -> object:
        """Work out what `take` and the screen will ask about the request."""
        return self._search.reply_holds_total, self._search.weight, self.so_far.words

    def take(self, reply: Reply) -> None:
        """Learn what the caller's own reply shows, at no cost to the cluster."""
        if not (seen := glance(reply)):
            return
        self._shown = Shown(reply)
        if self._search.reply_holds_total:
            self._matches = seen.total
        if self._search.reply_holds_top:
            unit = self._searcher.score_unit
            self.so_far.scores = np.array([score / unit for score in seen.scores[:10]])
            self._gathered = Need.TOP_SCORES

    def shown(self, word: str) -> bool:
        """Whether a word stands in the hits of the caller's own reply. False proves nothing."""
        return self._shown is not None and word in self._shown

    def has(self, needs: Need) -> bool:
        return needs in self._gathered

    def compute(self, names: Iterable[str]) -> dict[str, float]:
        """Some predictors, whose evidence it has."""
        return {name: PREDICTORS[name](self.so_far) for name in names}

    def abandon(self) -> None:
        if self._query:
            self._query.cancel()  # Or, under load, later searches would queue behind it.

    async def matches(self) -> int:
        """Hits before any `post_filter`. Exact up to `few_hits`."""
        if self._matches is None and self._pool and self._pool.total >= self._settings.few_hits:
            return self._pool.total
        if self._matches is None:
            query = self._search.match_query
            self._matches = await self._searcher.total(query, self._settings.few_hits)
        return self._matches

    async def fields(self) -> tuple[str, ...]:
        """The `_source` fields that hold the documents' text."""
        return (await self._layouts.of(self._search.index, self._settings, self._searcher)).fields

    async def pool(self) -> Pool:
        """The top hits, with the text's own scores."""
        if self._pool is None:
            layout = await self._layouts.of(self._search.index, self._settings, self._searcher)
            self._pool = await self._searcher.probe(self._search.probe_query, layout)
            self.so_far.scores = self._pool.scores / self._searcher.score_unit
            self._gathered |= Need.TOP_SCORES
        return self._pool

    async def evidence(self, needs: Need, then: Need = Need.TEXT) -> Evidence:
        """`then` is what will be wanted next: a start is made on it."""
        if needs in self._gathered:
            return self.so_far
        evidence, missing = self.so_far, needs & ~self._gathered
        # These two run while the cluster searches for the pool.
        statistics: asyncio.Future[Statistics] | None = None
        embeds = Need.MEANING in missing | then and self._embedder_suits
        if embeds and self._vectors and self._query is None:
            self._searcher.admit()
            self._query = self._vectors.query(evidence.text)
        if Need.STATISTICS in missing:
            statistics = asyncio.ensure_future(self._statistics(evidence.words[:_MOST_COUNTED]))
        try:
            if missing & ~(Need.STATISTICS | Need.PARSE):
                texts = [document.text for document in (await self.pool()).documents]
                if missing & ~Need.TOP_SCORES and Need.POOL not in self._gathered:
                    evidence.terms = await _terms(evidence.text, texts, self._searcher)
                    self._gathered |= Need.POOL
                if Need.MEANING in missing and self._query and await self.readable():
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
        frequencies = await self._searcher.frequencies(words)
        return Statistics(await self._searcher.size(), np.array(frequencies, float))

    async def readable(self) -> bool:
        if self._is_readable is None:
            texts = [document.text for document in (await self.pool()).documents]
            english = self._vectors is None or self._vectors.embedder.english_only
            self._is_readable = readable(self.so_far.text, texts, english)
        return self._embedder_suits and self._is_readable

    async def _meaning(self, query: Query, texts: list[str]) -> Embeddings | None:
        assert self._vectors
        deadline, margin = self._searcher.deadline, _TO_FINISH * self._settings.deadline_ms / 1000
        packed = await self._vectors.documents(texts, deadline and deadline - margin)
        await self._searcher.give_way()
        known = np.array([bool(v and text) for v, text in zip(packed, texts, strict=True)])
        if known.sum() < min(3, len(texts)):
            return None
        blank = bytes(self._vectors.embedder.dimensions)
        return Embeddings(query.vector, unpack([vector or blank for vector in packed]), known)

    async def _background(self, evidence: Evidence) -> dict[int, float]:
        columns = feedback.likeliest(evidence, feedback.CLARITY_TERMS)
        frequencies = await self._searcher.frequencies(evidence.terms.spell(columns))
        size = max(await self._searcher.size(), 1)
        return {column: count / size for column, count in zip(columns, frequencies, strict=True)}

    async def _feedback(self, evidence: Evidence) -> list[int]:
        words = evidence.terms.spell(feedback.likeliest(evidence, feedback.FEEDBACK_TERMS))
        if not words:
            return []
        query = self._searcher.visible(self._search.word_query(" ".join(words)))
        hits = await self._searcher.pool(query, feedback.FEEDBACK_DEPTH, ())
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
