"""Predictors that read only the top ten hits, and what the snapshot holds about them."""

import math

import numpy as np

from qd_middleware.candidates.shortlist import Shortlist
from qd_middleware.predictors.evidence import Evidence, Need, predictor
from qd_middleware.predictors.post_retrieval import top_per_word, top_score, top_spread

_SHORTEST_CUT = 5
"""From this length, a stem's last letter is left off, because it may not be the word's: "studi"."""


def _shortlist(evidence: Evidence) -> Shortlist:
    assert evidence.shortlist, "A predictor is not called without the evidence that it declares."
    return evidence.shortlist


def _over_largest_idf(score: float, evidence: Evidence) -> float:
    """BM25's scores grow with the index, as the IDF of its rarest words does."""
    return score / math.log1p(2 * evidence.index_size) if evidence.index_size else math.nan


@predictor(Need.TOP_SCORES | Need.FIRST_HIT)
def scaled_score(evidence: Evidence) -> float:
    """`top_score`, for an index of any size."""
    return _over_largest_idf(top_score(evidence), evidence)


@predictor(Need.TOP_SCORES | Need.FIRST_HIT)
def scaled_spread(evidence: Evidence) -> float:
    """`top_spread`, for an index of any size."""
    return _over_largest_idf(top_spread(evidence), evidence)


@predictor(Need.TOP_SCORES | Need.FIRST_HIT)
def scaled_per_word(evidence: Evidence) -> float:
    """`top_per_word`, for an index of any size."""
    return _over_largest_idf(top_per_word(evidence), evidence)


@predictor(Need.FIRST_HIT)
def first_words(evidence: Evidence) -> float:
    """The share of the query's words that can be read in the top hit. A fuzzy match is not one."""
    if evidence.first_hit is None or not evidence.words:
        return math.nan
    text, stems = evidence.first_hit.lower(), map(evidence.language.stem, evidence.words)
    found = sum((stem[:-1] if len(stem) >= _SHORTEST_CUT else stem) in text for stem in stems)
    return found / len(evidence.words)


@predictor(Need.SNAPSHOT)
def first_coverage(evidence: Evidence) -> float:
    """The share of the query's IDF that the top hit holds."""
    shortlist = _shortlist(evidence)
    return float(shortlist.coverage[shortlist.top[0]])


@predictor(Need.SNAPSHOT)
def first_closeness(evidence: Evidence) -> float:
    """The whitened cosine between the query and its top hit."""
    return float(_shortlist(evidence).top_closeness[0])


@predictor(Need.SNAPSHOT)
def top_closeness(evidence: Evidence) -> float:
    """The mean whitened cosine between the query and its top hits, discounted by rank."""
    shortlist = _shortlist(evidence)
    return float(np.average(shortlist.top_closeness, weights=1 / np.log2(shortlist.top + 2)))


@predictor(Need.SNAPSHOT)
def top_coherence(evidence: Evidence) -> float:
    """The mean whitened cosine among the top five hits, each with itself included."""
    shortlist = _shortlist(evidence)
    centre = shortlist.whitened[shortlist.top[:5]].mean(axis=0)
    return float(centre @ centre)
