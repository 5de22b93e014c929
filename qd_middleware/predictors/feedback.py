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


def likeliest(evidence: Evidence, count: int) -> list[int]:
    """The columns of the model's top terms."""
    model = relevance_model(evidence)
    return [int(c) for c in np.argsort(-model, kind="stable")[:count] if model[c] > 0]
