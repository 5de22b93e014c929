"""The second candidate source: a search's hits, and the query's nearest documents in the snapshot.

The snapshot holds documents that the caller may not see. So a candidate is judged only by itself,
by the hits, and by index-wide statistics of the words that the hits hold. The cluster then shows
only the candidates that the caller's own query matches.
"""

from collections import Counter
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from propcache.api import cached_property

from qd_middleware.candidates.source import Document, Pool
from qd_middleware.candidates.word_matches import WordMatches, occurrences
from qd_middleware.dsl.search import TOP
from qd_middleware.embedding.embedder import Query
from qd_middleware.embedding.encoders import Vector, unit
from qd_middleware.snapshot.corpus import Codes, Corpus
from qd_middleware.snapshot.snapshot import Address, Entries, Snapshot

Floats = NDArray[np.float64]

_NEIGHBOURS = 40
_LEAST_KNOWN = 0.5
"""The share of the top hits that the snapshot must hold, with the text that the caller got."""
_MOST_OVERLOOKED, _BEST_HITS = 3, 3
"""The estimates are rough, so a few neighbours may seem to outscore the best hits by chance."""
_LEAST_IMPORTANCE, _USUAL_IMPORTANCE = 0.02, 0.1
"""Added to each word's cosine with the query; and the importance of a word that has no vector."""
_SCORE_TRUST, _COSINE_TRUST, _COVERAGE_TRUST = 3.0, 8.0, 3.0
"""A hit's log odds of being a good example, for each unit of these."""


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
        """Whether several neighbours should be among the best hits, but are hidden or excluded.

        The cluster also scores words that the snapshot leaves out, such as "how". So the scale is
        taken from the hits that owe little to those: the lower quartile.
        """
        scores, own = self.hits.scores, self._bm25
        scales = np.sort(scores[self.top] / np.maximum(own[self.top], 1e-9))
        overlooked = own[len(scores) :] * scales[len(scales) // 4] > scores[:_BEST_HITS].min()
        return bool(overlooked.sum() > _MOST_OVERLOOKED)

    @cached_property
    def _different_words(self) -> tuple[Codes, NDArray[np.intp]]:
        return _counted(self.query_words)

    @property
    def words(self) -> Codes:
        """The query's different words, sorted."""
        return self._different_words[0]

    @cached_property
    def matches(self) -> WordMatches:
        return WordMatches.of(self.words, self.entries)

    @cached_property
    def held(self) -> NDArray[np.bool_]:
        """Which of `words` each document holds."""
        return self.matches.counts > 0

    @cached_property
    def _places(self) -> NDArray[np.intp]:
        return self.corpus.places(self.words)

    @cached_property
    def _shown_shares(self) -> Floats:
        """For each word, the share of the top hits that hold it."""
        return np.asarray(self.held[self.top].sum(axis=0) / len(self.top))

    @cached_property
    def _shown_places(self) -> NDArray[np.intp]:
        """A word that no top hit holds counts as one that the index lacks, so it tells nothing."""
        return self._places * (self._shown_shares > 0)

    @cached_property
    def _idf(self) -> Floats:
        return self.corpus.idf[self._shown_places].astype(np.float64)

    @cached_property
    def _bm25(self) -> Floats:
        weights = self.corpus.idf[self._places].astype(np.float64) * self._different_words[1]
        return self.matches.bm25(weights, float(self.corpus.mean_length))

    @cached_property
    def _estimates(self) -> Floats:
        """The neighbours' BM25 scores by the snapshot's words, on the scale of the hits' scores."""
        scale = self.hits.scores[self.top].sum() / (self._bm25[self.top].sum() or 1)
        return np.asarray(self._bm25[len(self.hits.scores) :] * scale)

    @cached_property
    def coverage(self) -> Floats:
        """The share of the query's IDF that each document holds."""
        return np.asarray(self.held @ self._idf / (self._idf.sum() or 1))

    @cached_property
    def _word_vectors(self) -> tuple[Vector, Vector]:
        """Each word's meaning and topics. They are zeros for a word that is rare or not shown."""
        corpus = self.corpus
        rows = corpus.topic_rows[self._shown_places]
        return unit(corpus.word_vectors[rows].astype(np.float32)), unit(corpus.topics[rows])

    @cached_property
    def _soft_matches(self) -> Floats:
        """1 for a word that a document holds. For another, how near the document is to it."""
        meanings, topics = self._word_vectors
        nearness = np.maximum(self.whitened @ meanings.T, 0)
        nearness += np.maximum(self.entries.topics @ topics.T, 0)
        return np.where(self.held, 1, np.sqrt(np.minimum(nearness, 1), dtype=np.float64))

    @cached_property
    def _word_weights(self) -> Floats:
        """Each word's IDF, times how much of the query's meaning it carries."""
        meanings = self._word_vectors[0]
        cosines = meanings @ self._whitened_query
        importance = np.where(
            cosines, np.maximum(cosines, 0) + _LEAST_IMPORTANCE, _USUAL_IMPORTANCE
        )
        return np.asarray(self._idf * self._different_words[1] * importance)

    @cached_property
    def soft_coverage(self) -> Floats:
        """The share of the query that each document holds or is near to.

        Feedback favours what the top hits share, so a word that they lack counts up to three times
        as much as one that they all hold.
        """
        weights = self._word_weights * (1.5 - self._shown_shares)
        return np.asarray(self._soft_matches @ weights / (weights.sum() or 1))

    @cached_property
    def examples(self) -> Floats:
        """Each candidate's weight as pseudo-relevance feedback. Only hits have one."""
        scores, hits = self.hits.scores, len(self.hits.scores)
        closeness = (self.cosines + self.passage_cosines) / 2
        merits = _COSINE_TRUST * closeness + _COVERAGE_TRUST * self.soft_coverage
        weights = np.zeros(len(merits))
        weights[:hits] = np.exp(merits[:hits] + _SCORE_TRUST * scores / (scores[0] or 1))
        weights *= self.known
        if hits > TOP:
            weights[np.argsort(-weights, kind="stable")[len(self.top) :]] = 0
        return np.asarray(weights / weights.sum())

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
    def _whitened_query(self) -> Vector:
        return self.corpus.whitened(self.query.vector)

    @cached_property
    def top_closeness(self) -> Floats:
        """The whitened cosine between the query and each of `top`."""
        return (self.whitened[self.top] @ self._whitened_query).astype(np.float64)


def _counted(words: Codes) -> tuple[Codes, NDArray[np.intp]]:
    """The different words, sorted, and their counts. `np.unique` is slow on so few."""
    counts = Counter(sorted(words.tolist()))
    return np.array([*counts], np.uint32), np.array([*counts.values()], np.intp)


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
        different, counts = _counted(words)
        shown = np.zeros(len(different), bool)
        shown[occurrences(different, snapshot.words(held))[1]] = True
        topics = snapshot.corpus.topics_of(different[shown], counts[shown])
        taken = {document.id for document in hits.documents}
        for address in snapshot.nearest(query.vector, topics, _NEIGHBOURS):
            if (name := snapshot.name(address))[1] not in taken:
                neighbours[address] = Document(*name, "")
    entries = snapshot.entries([*(address or held[0] for address in found), *neighbours])
    known = np.array([*map(bool, found), *map(bool, neighbours)])
    return Shortlist(hits, [*neighbours.values()], known, entries, snapshot.corpus, query, words)
