"""The relevance model (Lavrenko and Croft 2001) behind Clarity, QF and UEF."""

import numpy as np

from qd_middleware.predictors.evidence import Evidence, Floats

DOCUMENTS = 10
CLARITY_TERMS = 50
FEEDBACK_TERMS = 20
FEEDBACK_DEPTH = 50


def relevance_model(evidence: Evidence) -> Floats:
    """P(term | query): the top documents' own models, weighted by their scores."""
    weights = np.where(np.arange(len(evidence.scores)) < DOCUMENTS, evidence.scores, 0)
    return evidence.terms.language_model(weights / (weights.sum() or 1))


def heaviest(weights: Floats, count: int) -> list[int]:
    """The places of the largest positive weights, largest first."""
    places = np.flatnonzero(weights > 0)
    return [*places[np.argsort(-weights[places], kind="stable")[:count]].tolist()]


def likeliest(evidence: Evidence, count: int) -> list[int]:
    """The columns of the model's top terms."""
    model = relevance_model(evidence)
    return heaviest(model, count)
