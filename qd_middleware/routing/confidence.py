"""Working out the confidence in some hits. It sends no search."""

from collections.abc import Sequence

from qd_middleware.predictors.confidence import (
    confidence_model,
    corpus_features,
    vector_features,
    word_features,
)
from qd_middleware.routing.case import Case
from qd_middleware.text.terms import Terms


async def confidence_in(case: Case, texts: Sequence[str]) -> float:
    """`texts` has the text of each hit, which is empty if the reply does not show it."""
    return confidence_model().chance(await features_of(case, texts)) if texts else 0.0


async def features_of(case: Case, texts: Sequence[str]) -> dict[str, float]:
    evidence = case.loader.so_far
    features = {"difficulty": 0.5 if case.difficulty is None else case.difficulty}
    if not any(texts):
        return features
    features |= word_features(Terms(evidence.text, texts, evidence.language), len(evidence.words))
    if embeddings := await case.loader.embeddings_of(texts):
        features |= vector_features(embeddings)
        snapshot = case.loader.sources.snapshot
        # With fewer documents than dimensions, most directions have no variance to go by.
        if snapshot and snapshot.manifest.documents > len(embeddings.query.vector):
            features |= corpus_features(embeddings, snapshot.corpus)
    return features
