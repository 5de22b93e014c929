"""Evidence that a document of the pool is relevant. The model file holds each signal's weight.

Signals are on scales of their own, not standardised by query, so that one which barely separates
the documents barely counts.
"""

import math
from collections.abc import Mapping
from statistics import fmean

import numpy as np

from qd_middleware.predictors.evidence import Embeddings, Evidence, Floats
from qd_middleware.text.terms import Terms
from qd_middleware.text.words import content_words

Signals = dict[str, Floats]

_SEEDS = 10
_NEAR = 4
_NEIGHBOURS = 5


def combine(signals: Signals, weights: Mapping[str, float]) -> Floats:
    """Log odds of relevance, up to a constant for the query."""
    return np.asarray(np.dot([weights.get(name, 0.0) for name in signals], [*signals.values()]))


def standardised(values: Floats) -> Floats:
    centred = values - float(values.sum()) / len(values)
    return centred / (math.sqrt(centred @ centred / len(values)) or 1.0)


def relative(scores: Floats) -> Floats:
    """Scores as a share of the best."""
    lifted = scores - min(float(scores.min()), 0.0)
    return lifted / (float(lifted.max()) or 1.0)


def seeds(ranking: Floats) -> Floats:
    """How far to trust each of the top documents as an example. It sums to one."""
    trust: Floats = np.exp(standardised(ranking) / 1.5)
    trust[np.argsort(-ranking, kind="stable")[_SEEDS:]] = 0
    return trust / float(trust.sum())


def proximity(terms: Terms) -> Floats:
    """How many different pairs of query words stand next to or near one another."""
    count, (places, which) = len(terms.query_columns), terms.query_words
    rows = terms.rows[places]
    near = (places[1:] - places[:-1] <= _NEAR) & (rows[1:] == rows[:-1]) & (which[1:] != which[:-1])
    low, high = np.minimum(which[1:], which[:-1]), np.maximum(which[1:], which[:-1])
    pairs = np.unique(((rows[1:] * count + low) * count + high)[near])
    return standardised(
        np.bincount(pairs // max(count**2, 1), minlength=terms.shape[0]).astype(float)
    )


def terse(terms: Terms) -> bool:
    """Whether the documents are titles, not prose: short, with few words such as "the" and "of".

    A title's other words are a brand or a colour, not a topic, so feedback on them drifts.
    """
    length = float(terms.lengths.mean())
    return length < 6 or (length < 25 and terms.function_share < 0.2)


def word_signals(terms: Terms, scores: Floats, trust: Floats) -> Signals:
    signals = {"score": 4 * relative(scores), "proximity": proximity(terms)}
    if not terse(terms):
        signals["like_words"] = 20 * terms.similarities @ trust
        signals["example"] = 10 * trust
    return signals


def cosines(meaning: Embeddings) -> Floats:
    """With the query. A document not yet embedded counts as a little below the average one."""
    known = meaning.cosines[meaning.known]
    if len(known) == len(meaning.known):
        return known
    return np.where(meaning.known, meaning.cosines, known.mean() - known.std() / 2)


def key_words(evidence: Evidence) -> Floats:
    """BM25 again, with each query word weighted by its importance to the query's meaning."""
    terms = evidence.terms
    usual = fmean(evidence.importance.values() or [1.0])
    weights = np.zeros(terms.shape[1])
    for word, column in zip(content_words(evidence.text), terms.query, strict=True):
        if column is not None:
            weights[column] += evidence.importance.get(word, usual) * (terms.rarity[column] + 1)
    columns = terms.query_columns
    return 4 * relative(terms.saturated(columns) @ weights[columns])


def neighbours(similarities: Floats, scores: Floats) -> Floats:
    """How much better than a document its nearest neighbours score."""
    count = min(_NEIGHBOURS, len(scores) - 1)
    nearest = np.argpartition(-similarities, count - 1, axis=1)[:, :count]
    nearness = np.maximum(np.take_along_axis(similarities, nearest, axis=1), 0)
    return np.asarray((nearness * (scores[nearest] - scores[:, None])).sum(axis=1))


def meaning_signals(evidence: Evidence, meaning: Embeddings, trust: Floats) -> Signals:
    closeness = cosines(meaning)
    signals = {"cosine": 10 * closeness, "key_words": key_words(evidence)}
    if not terse(evidence.terms):
        fused = relative(evidence.scores) + 3 * closeness
        alike = evidence.terms.similarities + meaning.similarities / 2
        signals["like_meaning"] = 8 * meaning.similarities @ trust
        signals["neighbours"] = neighbours(alike, fused)
    return signals
