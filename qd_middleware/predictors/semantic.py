"""Predictors that read embeddings of the query and its hits."""

import math

import numpy as np

from qd_middleware.predictors.evidence import Embeddings, Evidence, Floats, Need, predictor
from qd_middleware.predictors.post_retrieval import correlation

_NEEDS = Need.POOL | Need.EMBEDDINGS


def _embeddings(evidence: Evidence) -> Embeddings:
    assert evidence.embeddings, "A predictor is not called without the evidence that it declares."
    return evidence.embeddings


def _cosines(evidence: Evidence) -> Floats:
    embeddings = _embeddings(evidence)
    return embeddings.cosines[embeddings.known]


def _if_warm(evidence: Evidence, value: float) -> float:
    """A comparison of the top with the rest means nothing until most of the rest is embedded."""
    return value if _embeddings(evidence).warm else math.nan


@predictor(_NEEDS)
def first_similarity(evidence: Evidence) -> float:
    """The cosine between the query and its top hit."""
    return float(_cosines(evidence)[0])


@predictor(_NEEDS)
def top_similarity(evidence: Evidence) -> float:
    """The mean cosine between the query and its top five hits."""
    return float(_cosines(evidence)[:5].mean())


@predictor(_NEEDS)
def semantic_rank(evidence: Evidence) -> float:
    """How highly the embedder ranks the top ten: the mean of 1 / log2(1 + its rank)."""
    ranks = np.argsort(np.argsort(-_cosines(evidence), kind="stable"))[:10]
    return _if_warm(evidence, float((1 / np.log2(ranks + 2)).mean()))


@predictor(_NEEDS)
def semantic_lead(evidence: Evidence) -> float:
    """WIG on cosines: the top five's lead over the pool."""
    cosines = _cosines(evidence)
    return _if_warm(evidence, float(cosines[:5].mean() - cosines.mean()))


@predictor(_NEEDS)
def agreement(evidence: Evidence) -> float:
    """The correlation of lexical and semantic scores over the pool."""
    scores = evidence.scores[_embeddings(evidence).known]
    return _if_warm(evidence, correlation(scores, _cosines(evidence)))


@predictor(_NEEDS)
def coherence(evidence: Evidence) -> float:
    """How alike the top five are, beyond what the pool shares (He, Larson and de Rijke 2008)."""
    top = _embeddings(evidence).similarities[:5, :5]
    return _if_warm(evidence, float(top.sum()) / max(len(top) * (len(top) - 1), 1))
