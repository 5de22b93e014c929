"""Gathering the evidence about one search, each part on first use."""

import asyncio
import math
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from qd_middleware.candidates.probe import Probe, pool_of
from qd_middleware.candidates.shortlist import Shortlist, shortlist
from qd_middleware.candidates.source import CandidateSource, Pool
from qd_middleware.cluster.layout import Layout, Layouts
from qd_middleware.cluster.searcher import Searcher
from qd_middleware.cluster.side_requests import SideRequests
from qd_middleware.config.settings import IndexSettings
from qd_middleware.difficulty.profile import Profile
from qd_middleware.dsl.replies import SideResult
from qd_middleware.dsl.search import TOP, TextSearch
from qd_middleware.embedding.embedder import Query, unpack
from qd_middleware.embedding.encoders import EmbedderFault
from qd_middleware.embedding.vectors import Vectors
from qd_middleware.http.messages import Reply
from qd_middleware.predictors import feedback, linguistic
from qd_middleware.predictors.catalogue import Catalogue
from qd_middleware.predictors.evidence import Embeddings, Evidence, Need, Statistics
from qd_middleware.routing.first_pass import FirstPass
from qd_middleware.snapshot.snapshot import Snapshot
from qd_middleware.text.fields import document_text
from qd_middleware.text.language_detection import readable
from qd_middleware.text.terms import Terms, content_codes, encode

_OF_THE_POOL = Need.POOL | Need.BACKGROUND | Need.FEEDBACK | Need.EMBEDDINGS
_MOST_COUNTED = 64
_STEP_SECONDS = 0.0004
"""How long splitting documents may hold the event loop before it gives way."""
_TO_FINISH = 0.3
"""The share of the deadline that embedding leaves for ranking and the final search."""
_FEWEST_EMBEDDED = 3
_LONG_QUERY, _FILLER_IMPORTANCE = 4, 0.1


class Sources(msgspec.Struct, frozen=True):
    """Where one caller's evidence comes from."""

    side: SideRequests
    settings: IndexSettings
    profile: Profile
    layouts: Layouts
    candidates: CandidateSource
    predictors: Catalogue
    vectors: Vectors | None
    snapshot: Snapshot | None = None


class EvidenceLoader:
    """A cache of what is known about one reading of the text. A widened search gets its own."""

    def __init__(self, search: TextSearch, sources: Sources) -> None:
        self.search = search
        self.sources = sources
        self.first_pass: FirstPass | None = None
        self.so_far = Evidence(search.plain_text, sources.profile.language)
        self.memo: dict[object, Any] = {}
        """What strategies worked out in `prepare`, under keys of their own."""
        self._loaded = Need.TEXT
        self._pool: Pool | None = None
        self._top_hits: Pool | None = None
        self._fetched_ahead: SideResult | None = None
        self._query: asyncio.Future[Query] | None = None
        self._readable: bool | None = None
        self._matches: int | None = None

    def prepare(self) -> object:
        """Work out what the first pass will be asked, while the cluster is still busy with it."""
        search = self.search
        return (
            self.so_far.words,
            search.weight,
            search.envelope.reply_holds_total,
            search.queries.fields,
        )

    def take(self, reply: Reply) -> None:
        """Learn what the reply to the caller's own request shows."""
        if first_pass := FirstPass.of(self.search, reply):
            self.first_pass, self._matches = first_pass, first_pass.matches
            if self.search.reply_holds_top:
                self._take_scores(first_pass.scores)

    def take_top_hits(self, result: SideResult) -> None:
        """Learn the top ten from a search that was sent for another purpose."""
        self._fetched_ahead, total = result, result.total or 0
        exact = not self.search.envelope.post_filters and total < TOP
        if exact or total >= max(self.sources.settings.few_hits, 1):
            self._matches = total

    @property
    def searcher(self) -> Searcher:
        return Searcher(self.sources.side, self.search.queries)

    @property
    def hits_seen(self) -> int | None:
        """A lower bound on the number of hits, from the searches made so far. Zero is exact."""
        if probed := self._pool or self._top_hits:
            return probed.total
        return None if self._matches and self.search.envelope.post_filters else self._matches

    async def matches(self) -> int:
        """The number of hits before any `post_filter`, which is exact up to `few_hits`."""
        few = max(self.sources.settings.few_hits, 1)
        if self._matches is None:
            probed = self._pool or (None if self._first_pass_with_text else self._top_hits)
            seen = probed.total if probed else len(self.so_far.scores)
            enough = seen >= few or (probed and not self.search.envelope.post_filters)
            count = self.sources.side.total
            self._matches = seen if enough else await count(self.search.queries.matches, few)
        return self._matches

    async def layout(self) -> Layout:
        sources = self.sources
        return await sources.layouts.of(sources.side, sources.settings, sources.profile.layout)

    async def pool(self) -> Pool:
        if self._pool is None:
            self._pool = await self._fetched(self.sources.candidates)
            self._take_scores(self._pool.scores)
        return self._pool

    async def top_hits(self) -> Pool:
        """The top ten with their text: from the caller's own reply, or else from a small probe."""
        if self._top_hits is None:
            first_pass = self._first_pass_with_text
            if result := first_pass.top_hits() if first_pass else self._fetched_ahead:
                layout = await self._lexical_layout()
                self._top_hits = pool_of(result, self.search, layout, self.sources.settings)
            else:
                self._top_hits = await self._fetched(Probe(TOP))
            if self._pool is None:
                self._take_scores(self._top_hits.scores)
        return self._top_hits

    async def shortlist_of(self, hits: Pool, with_neighbours: bool) -> Shortlist | None:
        """What the snapshot holds about some hits. None if it cannot be used for them."""
        snapshot, evidence = self.sources.snapshot, self.so_far
        self.start_embedding()
        if not (snapshot and hits.documents and await self.readable()):
            return None
        words = content_codes(evidence.text, evidence.language)
        query = await self.query()
        return shortlist(hits, snapshot, query, words, with_neighbours) if query else None

    async def pool_vectors(self) -> tuple[NDArray[np.float32], NDArray[np.bool_]] | None:
        """The pool's vectors, and which of them are known. None unless nearly all are."""
        if "pool vectors" not in self.memo:
            if found := await self.shortlist_of(await self.pool(), with_neighbours=False):
                self.memo["pool vectors"] = found.entries.vectors, found.known
            else:
                made = (await self.load(Need.POOL | Need.EMBEDDINGS)).embeddings
                self.memo["pool vectors"] = (
                    (made.documents, made.known) if made and made.warm else None
                )
        return self.memo["pool vectors"]  # type: ignore[no-any-return]

    async def embeddings_of(self, texts: Sequence[str]) -> Embeddings | None:
        """The vectors of any texts, if the embedder can read them."""
        vectors = self.sources.vectors
        language = self.so_far.language if vectors and vectors.embedder.english_only else None
        query = await self.query() if readable(self.so_far.text, texts, language) else None
        return await self._embeddings(query, list(texts)) if query else None

    async def query(self) -> Query | None:
        """The query's vector. None if there is no embedder for this index, or it has failed."""
        self.start_embedding()
        with suppress(EmbedderFault):
            return await self._query if self._query else None
        return None

    @property
    def _first_pass_with_text(self) -> FirstPass | None:
        search = self.search
        whole = search.reply_holds_top and search.envelope.reply_holds_source
        return self.first_pass if whole else None

    async def _lexical_layout(self) -> Layout:
        sources, layout = self.sources, await self.layout()
        await sources.layouts.require_lexical(sources.side, layout, self.search.queries.fields)
        return layout

    async def _fetched(self, source: CandidateSource) -> Pool:
        side, settings = self.sources.side, self.sources.settings
        return await source.candidates(self.search, side, await self._lexical_layout(), settings)

    async def _first_hit(self) -> str | None:
        """It must not depend on the page, so it is left out wherever a first page would lack it."""
        if not self.search.envelope.reply_holds_source:
            return None
        if (first_pass := self._first_pass_with_text) and first_pass.scores:
            return document_text(first_pass.source(0), (await self.layout()).fields)
        return next((document.text for document in (await self.top_hits()).documents), None)

    async def predict(self, names: Collection[str]) -> dict[str, float]:
        """The values of some predictors. Only the evidence that they need is loaded."""
        predictors = self.sources.predictors
        evidence = await self.load(predictors.needs_of(*names))
        return {name: predictors[name](evidence) for name in names}

    async def load(self, needs: Need) -> Evidence:
        evidence = self.so_far
        if needs in self._loaded:
            return evidence
        missing = needs & ~self._loaded
        # The query's vector and the counts are made while the cluster searches for the pool.
        if missing & (Need.EMBEDDINGS | Need.SNAPSHOT):
            self.start_embedding()
        counting = asyncio.ensure_future(self._statistics()) if Need.STATISTICS in missing else None
        try:
            if missing & _OF_THE_POOL:
                texts = [document.text for document in (await self.pool()).documents]
                if Need.POOL not in self._loaded:
                    evidence.terms = await self._terms(texts)
                    self._loaded |= Need.POOL
                embeds = Need.EMBEDDINGS in missing and await self.readable()
                if embeds and (query := await self.query()):
                    evidence.importance = _importance(evidence, query)
                    evidence.embeddings = await self._embeddings(query, texts)
            elif Need.TOP_SCORES in missing:
                await self._hits()
            if Need.FIRST_HIT in missing and self.sources.snapshot:
                evidence.index_size = self.sources.snapshot.manifest.documents
                evidence.first_hit = await self._first_hit()
            if Need.SNAPSHOT in missing and self.sources.snapshot:
                hits = await self.top_hits()
                evidence.shortlist = await self.shortlist_of(hits, len(hits.documents) == TOP)
            if counting:
                evidence.statistics = await counting
        finally:
            if counting and not counting.cancel() and not counting.cancelled():
                counting.exception()  # Marks it as seen. The first failure is the one raised.
        if Need.BACKGROUND in missing:
            evidence.background = await self._background()
        if Need.FEEDBACK in missing:
            evidence.feedback = await self._feedback()
        if Need.PARSE in missing:
            evidence.parse = await asyncio.to_thread(linguistic.analyze, evidence.text)
        self._loaded |= needs
        return evidence

    def start_embedding(self) -> None:
        if (vectors := self.sources.vectors) and self.sources.profile.embedder_suits:
            self.sources.side.budget.admit()
            self._query = self._query or vectors.query(self.so_far.text)

    def abandon(self) -> None:
        """Cancel the query's embedding, so that later searches do not queue behind it."""
        if self._query:
            self._query.cancel()

    async def readable(self) -> bool:
        """Whether the pool is in a language that the ranking model and the embedder know."""
        profile, vectors = self.sources.profile, self.sources.vectors
        if self._readable is None:
            texts = [document.text for document in (await self._hits()).documents]
            multilingual = vectors and not vectors.embedder.english_only
            language = None if multilingual else profile.language
            self._readable = readable(self.so_far.text, texts, language)
        return profile.embedder_suits and self._readable

    async def _hits(self) -> Pool:
        """The cheapest way to the top hits. Without a snapshot, the pool will be needed anyway."""
        return await (self.top_hits() if self.sources.snapshot else self.pool())

    def _take_scores(self, scores: Collection[float]) -> None:
        unit = self.sources.side.cluster.bm25_factor * self.search.weight
        self.so_far.scores = np.array(scores) / unit
        self._loaded |= Need.TOP_SCORES

    async def _terms(self, texts: list[str]) -> Terms:
        """Splitting unseen documents is the longest work on the event loop, so it yields often."""
        give_way, language = self.sources.side.budget.give_way, self.so_far.language
        since, sequences = -math.inf, []
        for text in texts:
            if time.monotonic() - since > _STEP_SECONDS:
                await give_way()
                since = time.monotonic()
            sequences.append(encode(text, language))
        await give_way()
        terms = Terms(self.so_far.text, texts, language, sequences)
        await give_way()
        return terms

    async def _embeddings(self, query: Query, texts: list[str]) -> Embeddings | None:
        vectors, budget = self.sources.vectors, self.sources.side.budget
        assert vectors
        margin = _TO_FINISH * self.sources.settings.deadline_ms / 1000
        packed = await vectors.documents(texts, budget.deadline and budget.deadline - margin)
        await budget.give_way()
        known = np.array([bool(v and text) for v, text in zip(packed, texts, strict=True)])
        if known.sum() < min(_FEWEST_EMBEDDED, len(texts)):
            return None
        blank = bytes(vectors.embedder.dimensions)
        return Embeddings(query, unpack([vector or blank for vector in packed]), known)

    async def _statistics(self) -> Statistics:
        frequencies = await self.searcher.frequencies(self.so_far.words[:_MOST_COUNTED])
        return Statistics(await self.searcher.size(), np.array(frequencies, float))

    async def _background(self) -> dict[int, float]:
        columns = feedback.likeliest(self.so_far, feedback.CLARITY_TERMS)
        frequencies = await self.searcher.frequencies(self.so_far.terms.spell(columns))
        size = max(await self.searcher.size(), 1)
        return {column: count / size for column, count in zip(columns, frequencies, strict=True)}

    async def _feedback(self) -> list[int]:
        words = self.so_far.terms.spell(feedback.likeliest(self.so_far, feedback.FEEDBACK_TERMS))
        if not words:
            return []
        query = self.search.queries.filtered(self.search.queries.words(words))
        body = {"query": query, "size": feedback.FEEDBACK_DEPTH, "_source": False}
        hits = (await self.sources.side.search(body)).hits.hits
        ranks = {(d.index, d.id): rank for rank, d in enumerate((await self.pool()).documents)}
        return [ranks.get((hit.index, hit.id), -1) for hit in hits]


def _importance(evidence: Evidence, query: Query) -> dict[str, float]:
    """The importance of the content words. In a long query, filler counts for little."""
    long = len(evidence.content_words) >= _LONG_QUERY
    filler = evidence.language.filler if long else ()
    importance = query.importance()
    return {
        word: importance[word] * (_FILLER_IMPORTANCE if word in filler else 1)
        for word in evidence.content_words
        if word in importance
    }
