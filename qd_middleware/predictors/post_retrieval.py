"""Predictors that read the first pass: its scores, and the words of its hits."""

import math

import numpy as np

from qd_middleware.predictors.evidence import Evidence, Floats, Need, predictor
from qd_middleware.predictors.feedback import FEEDBACK_DEPTH, likeliest, relevance_model
from qd_middleware.predictors.pre_retrieval import TERMS_PER_DOCUMENT, occurrences


def _corpus_score(evidence: Evidence) -> float:
    """An engine cannot score the whole collection as one document, so the pool's mean stands in."""
    return float(evidence.scores.mean())


def _root_length(evidence: Evidence) -> float:
    return math.sqrt(len(evidence.words))


def _spread(scores: list[float]) -> float:
    """The standard deviation. Every search pays for it, and NumPy is slow on ten numbers."""
    return math.dist(scores, [sum(scores) / len(scores)] * len(scores)) / math.sqrt(len(scores))


def correlation(first: Floats, second: Floats) -> float:
    """Pearson's r; NaN if either side is constant."""
    first, second = first - first.mean(), second - second.mean()
    spread = math.sqrt((first @ first) * (second @ second))
    return float(first @ second) / spread if spread > 1e-12 else math.nan


@predictor(Need.TOP_SCORES)
def top_variation(evidence: Evidence) -> float:
    """NQC on the top ten alone. No boost or scoring constant can move it."""
    top = evidence.scores[:10].tolist()
    return _spread(top) / (sum(top) / len(top))


@predictor(Need.TOP_SCORES)
def top_spread(evidence: Evidence) -> float:
    """Spread of the top ten scores over the root of the query's length (Cummins et al. 2011)."""
    return _spread(evidence.scores[:10].tolist()) / _root_length(evidence)


@predictor(Need.TOP_SCORES)
def top_score(evidence: Evidence) -> float:
    """The best score over the root of the query's length."""
    return float(evidence.scores[0]) / _root_length(evidence)


@predictor(Need.TOP_SCORES)
def top_per_word(evidence: Evidence) -> float:
    """The best score for each word of the query: low when the top hit matches only a few."""
    return float(evidence.scores[0]) / len(evidence.words)


@predictor(Need.TOP_SCORES)
def page_filled(evidence: Evidence) -> float:
    """How much of a page of ten the hits fill."""
    return len(evidence.scores[:10]) / 10


@predictor(Need.POOL)
def wig(evidence: Evidence) -> float:
    """Weighted information gain (Zhou and Croft 2007): the top five's lead over the corpus."""
    return (float(evidence.scores[:5].mean()) - _corpus_score(evidence)) / _root_length(evidence)


@predictor(Need.POOL)
def nqc(evidence: Evidence) -> float:
    """Normalised query commitment (Shtok et al. 2012): spread of the top scores."""
    return float(evidence.scores.std()) / _corpus_score(evidence)


@predictor(Need.POOL)
def smv(evidence: Evidence) -> float:
    """Score magnitude and variance (Tao and Wu 2014)."""
    scores = evidence.scores[evidence.scores > 0]
    return float((scores * np.abs(np.log(scores / scores.mean()))).mean()) / _corpus_score(evidence)


@predictor(Need.POOL)
def sigma_max(evidence: Evidence) -> float:
    """The largest spread of any top k (Pérez-Iglesias and Araujo 2010)."""
    scores, k = evidence.scores, np.arange(1, len(evidence.scores) + 1)
    variances = np.cumsum(scores**2) / k - (np.cumsum(scores) / k) ** 2
    return math.sqrt(max(variances.max(), 0))


@predictor(Need.POOL)
def n_sigma(evidence: Evidence) -> float:
    """n(sigma 50%) (Cummins et al. 2011): spread of the scores above half the best."""
    scores = evidence.scores
    return float(scores[scores >= scores[0] / 2].std()) / _root_length(evidence)


@predictor(Need.POOL | Need.STATISTICS)
def top_over_idf(evidence: Evidence) -> float:
    """The best score over the sum of BM25's IDFs: how near it comes to a perfect match."""
    size, frequencies = evidence.statistics.documents, evidence.statistics.frequencies
    idfs = np.log1p((size - frequencies + 0.5) / (frequencies + 0.5))
    return float(evidence.scores[0] / (idfs.mean() * len(evidence.words)))


@predictor(Need.POOL)
def coverage(evidence: Evidence) -> float:
    """Query-term coverage: the share of the query's words in each of the top five, averaged."""
    held = evidence.terms.bm25_tf(evidence.terms.query_columns)[:5] > 0
    return float(held.sum(axis=1).mean()) / len(evidence.words)


@predictor(Need.POOL | Need.BACKGROUND)
def clarity(evidence: Evidence) -> float:
    """Clarity (Cronen-Townsend et al. 2002): the relevance model's divergence from the corpus."""
    counted = {column: share for column, share in evidence.background.items() if share}
    if not counted:
        return math.nan
    model = relevance_model(evidence)[list(counted)]
    model /= model.sum()
    corpus = occurrences(np.array(list(counted.values()))) / TERMS_PER_DOCUMENT
    return float(model @ np.log2(model / corpus))


@predictor(Need.POOL | Need.FEEDBACK)
def qf(evidence: Evidence) -> float:
    """Query feedback (Zhou and Croft 2007): the top hits that the feedback words find again."""
    depth = min(FEEDBACK_DEPTH, len(evidence.scores))
    return sum(0 <= rank < depth for rank in evidence.feedback[:depth]) / depth


@predictor(Need.POOL)
def uef(evidence: Evidence) -> float:
    """Utility estimation (Shtok et al. 2010): NQC, times agreement with the relevance model."""
    terms, columns = evidence.terms, likeliest(evidence, 30)
    weights = (relevance_model(evidence) * terms.idf)[columns]
    return correlation(evidence.scores, terms.bm25_tf(columns) @ weights) * nqc(evidence)


@predictor(Need.POOL)
def autocorrelation(evidence: Evidence) -> float:
    """Whether documents with like words have like scores (Diaz 2007)."""
    affinity = evidence.terms.similarities**2
    return correlation(evidence.scores, affinity @ evidence.scores / (affinity.sum(axis=1) + 1e-9))
