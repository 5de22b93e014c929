"""Predicting a search's ambiguity, reading no more of its hits than it takes to rule it out."""

import numpy as np
from msgspec.structs import replace

from qd_middleware.dsl.search import TOP
from qd_middleware.predictors.ambiguity import ambiguity, spread, spread_of_senses
from qd_middleware.predictors.evidence import Evidence, Need
from qd_middleware.rerank.guard import Mask
from qd_middleware.rerank.labels import HEADING_WORDS
from qd_middleware.rerank.senses import SMALLEST_SENSE, senses_of
from qd_middleware.routing.case import Case
from qd_middleware.text.terms import content_codes

MOST_WORDS = 2
"""A longer query carries its own context."""
_FEWEST_OF_THE_TOP = 8
_LEAST_TOP_SPREADS = 0.35, 0.62
"""The spread of the top ten that is worth the query's vector, and then, without that, a probe."""


async def screen_ambiguity(case: Case) -> Case:
    """For an index with a snapshot. The top ten hits clear most queries, at no search."""
    loader, evidence = case.loader, case.loader.so_far
    snapshot, vectors = loader.sources.snapshot, loader.sources.vectors
    if not (snapshot and vectors) or _has_context(evidence):
        return case
    cleared = replace(case, ambiguity=0.0)
    if len(evidence.scores) < TOP and not case.search.plan.widens:
        return cleared
    asked = set(content_codes(evidence.text, evidence.language).tolist())
    hits = (snapshot.find(d.index, d.id, d.text) for d in (await loader.top_hits()).documents)
    full = [hit for hit in hits if hit and asked.issubset(snapshot.words([hit]).tolist())]
    if len(full) < _FEWEST_OF_THE_TOP:
        return cleared
    top, scale = snapshot.entries(full).vectors, vectors.embedder.scale
    if spread(top, scale) < _LEAST_TOP_SPREADS[0] or not (query := await loader.query()):
        return cleared
    if spread(top, scale, query) < _LEAST_TOP_SPREADS[1]:
        return cleared
    return await predict_ambiguity(case)


async def predict_ambiguity(case: Case) -> Case:
    """From the hits that are named for the query. It is unknown while their vectors are cold."""
    words = case.loader.so_far.words
    if _has_context(case.loader.so_far):
        return case
    if (found := await case.loader.pool_vectors()) is None or not (
        query := await case.loader.query()
    ):
        return case
    vectors, known = found
    full = vectors[known & _named_for_the_query(await case.evidence(Need.POOL))]
    senses = [s for s in senses_of(full) if len(s) >= SMALLEST_SENSE] if len(full) >= TOP else []
    if len(senses) < 2:
        return replace(case, ambiguity=0.0)
    numbers = np.repeat(np.arange(len(senses)), [len(sense) for sense in senses])
    between = spread_of_senses(full[np.concatenate(senses)], query, numbers)
    return replace(case, ambiguity=ambiguity(words, between))


def full_matches(evidence: Evidence) -> Mask:
    """Which of the pool's hits hold every word of the query."""
    held = np.count_nonzero(evidence.terms.bm25_tf(evidence.terms.query_columns), axis=1)
    return np.asarray(held == len(evidence.words))


def _named_for_the_query(evidence: Evidence) -> Mask:
    """Which hits open with every word. Passing mentions are far apart too, but are no senses."""
    terms = evidence.terms
    heading, places = terms.positions < HEADING_WORDS, np.arange(terms.shape[0])
    held = [np.isin(places, terms.rows[heading & (terms.columns == each)]) for each in terms.query]
    return np.asarray(np.all(held, axis=0))


def _has_context(evidence: Evidence) -> bool:
    return len(evidence.words) > MOST_WORDS or bool(evidence.language.negated(evidence.text))
