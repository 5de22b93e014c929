"""The predictors that the proxy must approximate, computed from exact statistics instead."""

import math
from collections.abc import Collection

import numpy as np

from qd_middleware.predictors.evidence import Evidence, Need
from qd_middleware.predictors.feedback import heaviest, relevance_model
from qd_middleware.routing.case import Case
from qd_middleware.studies.term_vectors import TermCounts, TermVectors

_OF_THE_QUERY = ("ictf", "scs", "scq_max", "scq_mean")
_OF_THE_SCORES = ("wig", "nqc", "smv", "uef")
APPROXIMATED = (*_OF_THE_QUERY, *_OF_THE_SCORES, "clarity")
_K1, _B = 1.2, 0.75


async def textbook_values(
    case: Case, vectors: TermVectors, names: Collection[str]
) -> dict[str, float]:
    """The values of some predictors, exact for those in `APPROXIMATED`."""
    values = await case.loader.predict(names)
    if set(names).isdisjoint(APPROXIMATED):
        return values
    evidence, fields = await case.evidence(Need.POOL | Need.STATISTICS), case.search.queries.fields
    counts = await vectors.counts(evidence.words[: len(evidence.statistics.frequencies)], fields)
    exact = _of_the_query(evidence, counts)
    if len(evidence.scores):
        # These three are divided by the corpus's score, for which the proxy takes the pool's mean.
        corpus, mean = _corpus_score(evidence, counts), float(evidence.scores.mean())
        scale = mean / corpus if corpus else math.nan
        exact |= {name: values.get(name, math.nan) * scale for name in ("nqc", "smv", "uef")}
        exact["wig"] = (evidence.scores[:5].mean() - corpus) / math.sqrt(len(evidence.words))
        if "clarity" in names:
            exact["clarity"] = await _clarity(evidence, vectors, fields)
    return {name: float(exact.get(name, value)) for name, value in values.items()}


def _of_the_query(evidence: Evidence, counts: TermCounts) -> dict[str, float]:
    """As in the proxy, a word that no document holds counts as occurring once, and has no SCQ."""
    statistics, occurrences = evidence.statistics, np.maximum(counts.occurrences, 1)
    ictf = np.log2(max(counts.tokens, 1) / occurrences).mean()
    idf = np.log1p(statistics.documents / np.maximum(statistics.frequencies, 1))
    scq = np.where(statistics.frequencies, (1 + np.log(occurrences)) * idf, 0)
    scs = ictf - math.log2(len(occurrences))
    return dict(zip(_OF_THE_QUERY, (ictf, scs, scq.max(), scq.mean()), strict=True))


def _corpus_score(evidence: Evidence, counts: TermCounts) -> float:
    """BM25's score for the whole collection, taken as one document."""
    size, frequencies = evidence.statistics.documents, evidence.statistics.frequencies
    idf = np.log1p((size - frequencies + 0.5) / (frequencies + 0.5))
    return float(idf @ (counts.occurrences / (counts.occurrences + _K1 * (1 - _B + _B * size))))


async def _clarity(evidence: Evidence, vectors: TermVectors, fields: tuple[str, ...]) -> float:
    """Over every term of the relevance model, where the proxy takes the likeliest few."""
    model = relevance_model(evidence)
    columns = heaviest(model, len(model))
    counts = await vectors.counts(evidence.terms.spell(columns), fields) if columns else None
    if counts is None or not counts.occurrences.any():
        return math.nan
    indexed = counts.occurrences > 0
    shares = model[columns][indexed] / model[columns][indexed].sum()
    return float(shares @ np.log2(shares * counts.tokens / counts.occurrences[indexed]))
