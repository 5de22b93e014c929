"""Predictors that need no ranking: the query's words, and how many documents hold each."""

import numpy as np

from qd_middleware.predictors.evidence import Evidence, Floats, Need, predictor
from qd_middleware.predictors.linguistic import synonym_counts

TERMS_PER_DOCUMENT = 100
"""Stands in for the mean document length, which a plain search cannot read."""
_CARRIED_OVER = 0.25
"""The pool favours documents that repeat a word. The others get this share of its repeats."""


def occurrences(share: Floats) -> Floats:
    """A term's count per document, from the share of documents that hold it (Poisson)."""
    return -np.log1p(-np.minimum(share, 0.99))


def _shares(evidence: Evidence) -> Floats:
    """Of documents holding each word. A word that none holds counts as held by one."""
    statistics = evidence.statistics
    return np.maximum(statistics.frequencies, 1) / max(statistics.documents, 1)


def _ictf(evidence: Evidence) -> Floats:
    return -np.log2(occurrences(_shares(evidence)) / TERMS_PER_DOCUMENT)


def _poisson_counts(evidence: Evidence) -> Floats:
    """Each word's collection frequency, if its occurrences were independent."""
    return occurrences(_shares(evidence)) * max(evidence.statistics.documents, 1)


def _sampled_counts(evidence: Evidence) -> Floats:
    """Each word's collection frequency: counted in the pool, and estimated outside it."""
    frequencies, terms = np.maximum(evidence.statistics.frequencies, 1), evidence.terms
    counts = _poisson_counts(evidence)
    for place, word in enumerate(evidence.words[: len(frequencies)]):
        if (column := terms.column(word)) is not None:
            in_pool = terms.counts[:, column][terms.counts[:, column] > 0]
            seen, repeats = min(len(in_pool), frequencies[place]), float(in_pool.mean())
            outside = max(counts[place] / frequencies[place], 1 + _CARRIED_OVER * (repeats - 1))
            counts[place] = seen * repeats + (frequencies[place] - seen) * outside
    return counts


def _scq(evidence: Evidence, counts: Floats) -> Floats:
    idfs = np.log1p(1 / _shares(evidence))
    return np.where(evidence.statistics.frequencies, (1 + np.log(counts)) * idfs, 0)


@predictor(Need.TEXT)
def query_length(evidence: Evidence) -> float:
    """Distinct content words (He and Ounis 2004)."""
    return len(evidence.words)


@predictor(Need.TEXT)
def synset_max(evidence: Evidence) -> float:
    """SynSet (Mothe, Laporte and Chifu 2019): the most WordNet synonyms that a word has."""
    return synonym_counts(evidence.text)["synset_max"]


@predictor(Need.TEXT)
def synset_mean(evidence: Evidence) -> float:
    """SynSet (Mothe, Laporte and Chifu 2019): WordNet synonyms per word."""
    return synonym_counts(evidence.text)["synset_mean"]


@predictor(Need.STATISTICS)
def idf_max(evidence: Evidence) -> float:
    """Inverse document frequency (Spärck Jones 1972) of the rarest word: ln(N / df)."""
    return float(-np.log(_shares(evidence).min()))


@predictor(Need.STATISTICS)
def idf_mean(evidence: Evidence) -> float:
    """Mean inverse document frequency (Cronen-Townsend, Zhou and Croft 2002)."""
    return float(-np.log(_shares(evidence)).mean())


@predictor(Need.STATISTICS)
def ictf(evidence: Evidence) -> float:
    """Mean inverse collection term frequency (He and Ounis 2004)."""
    return float(_ictf(evidence).mean())


@predictor(Need.STATISTICS)
def scs(evidence: Evidence) -> float:
    """Simplified clarity (He and Ounis 2004): the query's divergence from the collection."""
    return float(_ictf(evidence).mean() - np.log2(len(evidence.statistics.frequencies)))


@predictor(Need.STATISTICS | Need.POOL)
def scq_max(evidence: Evidence) -> float:
    """Collection-query similarity (Zhao, Scholer and Tsegay 2008) of the best word.

    The best word is the one that its documents repeat most, which document frequencies do not
    show. So the pool serves as a sample of those documents.
    """
    return float(_scq(evidence, _sampled_counts(evidence)).max())


@predictor(Need.STATISTICS)
def scq_mean(evidence: Evidence) -> float:
    """Collection-query similarity (Zhao, Scholer and Tsegay 2008) per word."""
    return float(_scq(evidence, _poisson_counts(evidence)).mean())
