"""The second candidate source: a search's hits, and the query's nearest documents in the snapshot.

The snapshot holds documents that the caller may not see. So a candidate is judged only by itself,
by the hits, and by index-wide statistics of the words that the hits hold. The cluster then shows
only the candidates that the caller's own query matches.
"""

from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from propcache.api import cached_property

from qd_middleware.candidates.source import Document, Pool
from qd_middleware.candidates.word_matches import WordMatches
from qd_middleware.dsl.search import TOP
from qd_middleware.embedding.embedder import Query
from qd_middleware.embedding.encoders import Vector
from qd_middleware.snapshot.corpus import Codes, Corpus
from qd_middleware.snapshot.snapshot import Address, Entries, Snapshot

Floats = NDArray[np.float64]

_NEIGHBOURS = 40
_LEAST_KNOWN = 0.5
"""The share of the top hits that the snapshot must hold, with the text that the caller got."""
_MOST_OVERLOOKED, _BEST_HITS = 3, 3
"""The estimates are rough, so a few neighbours may seem to outscore the best hits by chance."""


@dataclass
class Shortlist:
    """The hits come first, and then the neighbours, which have no text and an estimated score."""

    hits: Pool
    neighbours: list[Document]
    known: NDArray[np.bool_]
    """False for a hit that the snapshot lacks. Its entry is a stand-in."""
    entries: Entries
    corpus: Corpus
    query: Query
    query_words: Codes
    """In the order typed."""

    @cached_property
    def pool(self) -> Pool:
        """No neighbour can have scored above the last hit."""
        hits = self.hits
        scores = np.concatenate([hits.scores, np.minimum(self._estimates, hits.scores[-1])])
        return replace(hits, documents=[*hits.documents, *self.neighbours], scores=scores)

    @cached_property
    def top(self) -> NDArray[np.intp]:
        """The places of those of the top ten hits that the snapshot holds."""
        return np.flatnonzero(self.known[: min(len(self.hits.scores), TOP)])

    @cached_property
    def matching(self) -> NDArray[np.bool_]:
        """False for a neighbour with none of the query's words, which the search will not match."""
        return np.concatenate([np.ones(len(self.hits.scores), bool), self._estimates > 0])

    @property
    def is_narrow(self) -> bool:
        """Whether several neighbours should be among the best hits, but are hidden or excluded."""
        overlooked = self._estimates > self.hits.scores[:_BEST_HITS].min()
        return bool(overlooked.sum() > _MOST_OVERLOOKED)

    @cached_property
    def _different_words(self) -> tuple[Codes, NDArray[np.intp]]:
        return np.unique(self.query_words, return_counts=True)

    @property
    def words(self) -> Codes:
        """The query's different words, sorted."""
        return self._different_words[0]

    @cached_property
    def matches(self) -> WordMatches:
        return WordMatches.of(self.words, self.entries)

    @cached_property
    def _idf(self) -> Floats:
        """A word that no top hit holds counts as the rarest, so its frequency stays unknown."""
        shown = self.matches.counts[self.top].any(axis=0)
        places = np.where(shown, self.corpus.places(self.words), 0)
        return self.corpus.idf[places].astype(np.float64)

    @cached_property
    def _estimates(self) -> Floats:
        """The neighbours' BM25 scores by the snapshot's words, on the scale of the hits' scores."""
        words, counts = self._different_words
        weights = self.corpus.idf[self.corpus.places(words)].astype(np.float64) * counts
        scores = self.matches.bm25(weights, float(self.corpus.mean_length))
        scale = self.hits.scores[self.top].sum() / (scores[self.top].sum() or 1)
        return np.asarray(scores[len(self.hits.scores) :] * scale)

    @cached_property
    def coverage(self) -> Floats:
        """The share of the query's IDF that each document holds."""
        return np.asarray((self.matches.counts > 0) @ self._idf / (self._idf.sum() or 1))

    @cached_property
    def cosines(self) -> Floats:
        return self.query.cosines(self.entries.vectors)

    @cached_property
    def passage_cosines(self) -> Floats:
        return self.entries.best_cosines(self.query)

    @cached_property
    def whitened(self) -> Vector:
        return self.corpus.whitened(self.entries.vectors)

    @cached_property
    def top_closeness(self) -> Floats:
        """The whitened cosine between the query and each of `top`."""
        query = self.corpus.whitened(self.query.vector)
        return (self.whitened[self.top] @ query).astype(np.float64)


def shortlist(
    hits: Pool, snapshot: Snapshot, query: Query, words: Codes, with_neighbours: bool
) -> Shortlist | None:
    """None if the snapshot is too stale, or holds other text than this caller sees."""
    found = [snapshot.find(each.index, each.id, each.text) for each in hits.documents]
    held = [address for address in found if address]
    if not held or fmean(map(bool, found[:TOP])) < _LEAST_KNOWN:
        return None
    neighbours: dict[Address, Document] = {}
    if with_neighbours:
        different, counts = np.unique(words, return_counts=True)
        shown = np.isin(different, snapshot.words(held))
        topics = snapshot.corpus.topics_of(different[shown], counts[shown])
        taken = {document.id for document in hits.documents}
        for address in snapshot.nearest(query.vector, topics, _NEIGHBOURS):
            if (name := snapshot.name(address))[1] not in taken:
                neighbours[address] = Document(*name, "")
    entries = snapshot.entries([*(address or held[0] for address in found), *neighbours])
    known = np.array([*map(bool, found), *map(bool, neighbours)])
    return Shortlist(hits, [*neighbours.values()], known, entries, snapshot.corpus, query, words)
