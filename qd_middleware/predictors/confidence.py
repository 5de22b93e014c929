"""The chance that a page of hits answers its query, from those hits alone."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Literal

import msgspec
import numpy as np

from qd_middleware.predictors.evidence import Embeddings, Floats
from qd_middleware.snapshot.corpus import Corpus
from qd_middleware.text.terms import Terms

_BEST = 3
_HEADING_WORDS = 12


class Regression(msgspec.Struct, frozen=True):
    intercept: float
    weights: dict[str, float]

    def chance(self, features: Mapping[str, float]) -> float:
        log_odds = self.intercept + sum(w * features[name] for name, w in self.weights.items())
        return 1 / (1 + math.exp(-log_odds))


class ConfidenceModel(msgspec.Struct, frozen=True):
    format: Literal[1]
    about: str
    regressions: list[Regression]
    """The best first. Later ones do without the snapshot, then the vectors, then the text."""
    quantiles: list[float]
    """Of the confidence, over queries that were asked of their own collection."""

    def chance(self, features: Mapping[str, float]) -> float:
        usable = (each for each in self.regressions if each.weights.keys() <= features.keys())
        return next(usable).chance(features)

    def percentile(self, confidence: float) -> float:
        return bisect_left(self.quantiles, confidence) / len(self.quantiles)


@cache
def confidence_model() -> ConfidenceModel:
    data = (files("qd_middleware") / "data/confidence.json").read_bytes()
    return msgspec.json.decode(data, type=ConfidenceModel)


def word_features(terms: Terms, words: int) -> dict[str, float]:
    """How much of the query the hits hold: in all, in the best of them, and in their headings."""
    held = terms.bm25_tf(terms.query_columns)
    coverage = np.count_nonzero(held, axis=1) / words
    places, which = terms.query_words
    rows = terms.rows[places]
    early = places - (np.cumsum(terms.lengths) - terms.lengths)[rows] < _HEADING_WORDS
    in_heading = np.zeros(held.shape, bool)
    in_heading[rows[early], which[early]] = True
    return {
        "log_length": math.log(words),
        "words_found": len(terms.query_columns) / words,
        "best_coverage": float(coverage.max()),
        "mean_coverage": float(coverage.mean()),
        "best_heading": float(in_heading.sum(axis=1).max()) / words,
        "best_frequency": float(held.sum(axis=1).max()) / words,
        "coverage_by_length": float(coverage.max()) * math.log(words),
    }


def vector_features(embeddings: Embeddings) -> dict[str, float]:
    """How close the hits are to the query, and how far the closest stands out."""
    cosines: Floats = embeddings.cosines[embeddings.known]
    best, vectors = np.sort(cosines)[::-1], embeddings.documents[embeddings.known]
    closest = vectors[np.argsort(-cosines)[:_BEST]].astype(np.float64)
    return {
        "best_cosine": float(best[0]),
        "first_cosine": float(cosines[0]),
        "top_cosines": float(best[:_BEST].mean()),
        "mean_cosine": float(best.mean()),
        "cosine_spread": float(best.std()),
        "cohesion": float(embeddings.query.scale.applied_to(closest @ closest.T).mean()),
    }


def corpus_features(embeddings: Embeddings, corpus: Corpus) -> dict[str, float]:
    """Closeness in what sets the index's documents apart. A vague query is close to any of them."""
    query = embeddings.query
    closeness = corpus.whitened(embeddings.documents[embeddings.known]) @ corpus.whitened(
        query.vector
    )
    return {
        "best_closeness": float(closeness.max()),
        "first_closeness": float(closeness[0]),
        "mean_closeness": float(closeness.mean()),
        "usual_cosine": float(query.cosines(corpus.centre[None])[0]),
        "specificity": corpus.specificity(query.vector),
    }
