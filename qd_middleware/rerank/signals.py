"""The features by which candidates are ranked. The model file holds each one's weight.

Signals are not standardised by query, so one that barely separates the candidates barely counts.
"""

import math
from collections.abc import Mapping
from statistics import fmean

import numpy as np

from qd_middleware.predictors.evidence import Embeddings, Evidence, Floats
from qd_middleware.predictors.feedback import heaviest
from qd_middleware.text.terms import Terms

Signals = dict[str, Floats]

_FEEDBACK_DOCUMENTS, _FEEDBACK_TERMS = 10, 30
_TEMPERATURE = 1.5
"""Of the softmax over feedback documents. Above 1, the top hit does not drown the others."""
_COSINE_SHARE = 0.6
"""The cosine's share, against the words', in choosing feedback documents."""
_NEAR = 4
"""Query words at most this many content words apart count as a pair."""
_NEIGHBOURS = 5
_COSINE_RANGE = 3
"""A pool's cosines span about a third of the range of its relative scores."""
_TITLE_WORDS, _LONG_TITLE_WORDS, _TITLE_STOP_SHARE = 6, 25, 0.2
"""Documents are titles if they are very short, or short with few stop words."""
_LEAST_SIMILARITY = 0.02
"""Shrinks a borrowed cosine toward the mean when no embedded document is similar."""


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


def are_titles(terms: Terms) -> bool:
    """Whether the documents are titles, whose other words are a brand or a colour, not a topic.

    Feedback drifts on them.
    """
    return like_titles(float(terms.lengths.mean()), terms.stop_share)


def like_titles(length: float, stop_share: float) -> bool:
    return length < _TITLE_WORDS or (length < _LONG_TITLE_WORDS and stop_share < _TITLE_STOP_SHARE)


def reformulation_signals(evidence: Evidence) -> Signals:
    return {
        "score": relative(evidence.scores),
        "key_words": key_words(evidence),
        "proximity": proximity(evidence.terms),
    }


def expansion_signals(evidence: Evidence, ranking: Floats) -> tuple[Signals, list[int]]:
    """The signals, and the columns of the feedback terms, best first."""
    terms, feedback = evidence.terms, _feedback_weights(ranking)
    weights = terms.language_model(feedback) * terms.idf
    # Against drift, a term outside the query must occur in two of the feedback documents.
    shared = terms.document_frequency(feedback > 0) > 1
    shared[terms.query_columns] = True
    columns = heaviest(weights * shared, _FEEDBACK_TERMS)
    scores = relative(terms.bm25_tf(columns) @ weights[columns])
    return _word_signals(terms, ranking, feedback) | {"feedback": scores}, columns


def semantic_signals(evidence: Evidence, embeddings: Embeddings, ranking: Floats) -> Signals:
    """Words and meaning choose the feedback documents together, and similar documents rise."""
    terms, closeness = evidence.terms, cosines(embeddings)
    mixed = (1 - _COSINE_SHARE) * standardised(ranking) + _COSINE_SHARE * standardised(closeness)
    feedback = _feedback_weights(mixed)
    signals = _word_signals(terms, evidence.scores, feedback)
    signals |= {"cosine": closeness, "key_words": key_words(evidence)}
    if not are_titles(terms):
        signals["like_meaning"] = embeddings.similarities @ feedback
        signals["neighbours"] = _neighbours(
            terms.similarities + embeddings.similarities / 2,
            relative(evidence.scores) + _COSINE_RANGE * closeness,
        )
    return signals


def cold_signals(evidence: Evidence, embeddings: Embeddings) -> Signals:
    """For a pool that is only partly embedded: each cosine's lead over the mean.

    A document without a vector borrows from the embedded ones whose words are most like its own.
    """
    known = embeddings.known
    leads = embeddings.cosines - embeddings.cosines[known].mean()
    nearness = evidence.terms.similarities[:, known] ** 2
    borrowed = nearness @ leads[known] / (nearness.sum(axis=1) + _LEAST_SIMILARITY)
    return {"cosine": np.where(known, leads, borrowed)}


def cosines(embeddings: Embeddings) -> Floats:
    """Each document's cosine with the query. One without a vector is a little below the mean."""
    known = embeddings.cosines[embeddings.known]
    if len(known) == len(embeddings.known):
        return known
    return np.where(embeddings.known, embeddings.cosines, known.mean() - known.std() / 2)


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


def key_words(evidence: Evidence) -> Floats:
    """BM25 again, with each query word weighted by its importance to the query's meaning."""
    terms = evidence.terms
    usual = fmean(evidence.importance.values() or [1.0])
    weights = np.zeros(terms.shape[1])
    for word, column in zip(evidence.content_words, terms.query, strict=True):
        if column is not None:
            weights[column] += evidence.importance.get(word, usual) * (terms.idf[column] + 1)
    columns = terms.query_columns
    return relative(terms.bm25_tf(columns) @ weights[columns])


def _feedback_weights(ranking: Floats) -> Floats:
    """The weight of each top document as pseudo-relevance feedback. The weights sum to one."""
    weights: Floats = np.exp(standardised(ranking) / _TEMPERATURE)
    weights[np.argsort(-ranking, kind="stable")[_FEEDBACK_DOCUMENTS:]] = 0
    return weights / float(weights.sum())


def _word_signals(terms: Terms, scores: Floats, feedback: Floats) -> Signals:
    signals = {"score": relative(scores), "proximity": proximity(terms)}
    if not are_titles(terms):
        signals |= {"like_words": terms.similarities @ feedback, "example": feedback}
    return signals


def _neighbours(similarities: Floats, scores: Floats) -> Floats:
    """How much better than a document its nearest neighbours score."""
    count = min(_NEIGHBOURS, len(scores) - 1)
    nearest = np.argpartition(-similarities, count - 1, axis=1)[:, :count]
    nearness = np.maximum(np.take_along_axis(similarities, nearest, axis=1), 0)
    return np.asarray((nearness * (scores[nearest] - scores[:, None])).sum(axis=1))
