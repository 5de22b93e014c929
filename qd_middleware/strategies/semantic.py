"""`semantic`: fusion of the first pass with cached embeddings."""

import numpy as np

from qd_middleware.predictors.evidence import Embeddings, Evidence, Floats, Need
from qd_middleware.rerank.signals import (
    Signals,
    combine,
    cosines,
    meaning_signals,
    seeds,
    standardised,
    word_signals,
)
from qd_middleware.routing.case import Case
from qd_middleware.routing.strategy import Proposal, Stage


class Semantic:
    """Two rounds: words and meaning pick examples together, then documents like them rise."""

    name = "semantic"
    stage = Stage.MEANING

    async def propose(self, case: Case) -> Proposal | None:
        evidence = await case.evidence(Need.POOL | Need.MEANING)
        meaning = evidence.meaning
        if meaning is None or len(evidence.scores) < 2:
            return None
        weights = case.profile.model.ranking[self.name]
        if meaning.whole:
            ranking = combine(signals(evidence, meaning, case.ranking), weights)
        else:
            ranking = case.ranking + combine({"cosine": _leads(evidence, meaning)}, weights)
        embedded = f"{meaning.known.sum()} of the top {len(ranking)}"
        return Proposal(f"Fused the scores with embeddings of {embedded}.", ranking=ranking)


def signals(evidence: Evidence, meaning: Embeddings, ranking: Floats) -> Signals:
    trust = seeds(0.4 * standardised(ranking) + 0.6 * standardised(cosines(meaning)))
    words = word_signals(evidence.terms, evidence.scores, trust)
    return words | meaning_signals(evidence, meaning, trust)


def _leads(evidence: Evidence, meaning: Embeddings) -> Floats:
    """For a cold cache: how far each embedded document lies above the average one.

    The others borrow from the embedded documents whose words are most like theirs.
    """
    leads = 10 * (meaning.cosines - meaning.cosines[meaning.known].mean())
    nearness = evidence.terms.similarities[:, meaning.known] ** 2
    borrowed = nearness @ leads[meaning.known] / (nearness.sum(axis=1) + 0.02)
    return np.asarray(np.where(meaning.known, leads, borrowed))
