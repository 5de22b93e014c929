"""What a reordering must leave alone, whatever the scores say."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qd_middleware.candidates.source import Pool
from qd_middleware.predictors.evidence import Evidence, Floats
from qd_middleware.rerank.ordering import Order
from qd_middleware.rerank.signals import are_titles
from qd_middleware.text.terms import Terms

Mask = NDArray[np.bool_]

_HEADING_WORDS = 12
"""The opening content words of a document, where its title is."""
_TOP_RANKS = 3


@dataclass(frozen=True)
class Guard:
    """Each mask has a value for each document of the pool."""

    first: Mask
    """Documents that stay above all the others."""
    keeps_top: bool
    """Whether the cluster's first hit stays in the top three."""
    never_fall: Mask
    """Exact matches, and documents that share the query's negation."""
    never_rise: Mask
    """Documents that have what the query negates."""

    @classmethod
    def of(cls, evidence: Evidence, pool: Pool) -> Self:
        full = _full_matches(evidence.terms, len(evidence.words))
        # An embedder cannot tell one size or model number from another.
        literal = are_titles(evidence.terms) or not all(word.isalpha() for word in evidence.words)
        exact = np.array([document.exact for document in pool.documents])
        denying, affirming = _negations(evidence, pool)
        return cls(full & literal, bool(full[0]), exact | denying, affirming & ~exact)

    def order(self, ranking: Floats) -> Order:
        """The pool's places, best first."""
        order = np.lexsort((-ranking, ~self.first))
        if self.keeps_top and 0 not in order[:_TOP_RANKS]:
            order = np.insert(order[order != 0], _TOP_RANKS - 1, 0)
        if not (self.never_fall.any() or self.never_rise.any()):
            return order
        waiting, held = order.tolist(), []
        for rank in range(len(order)):
            allowed = (place for place in waiting if place <= rank or not self.never_rise[place])
            held.append(rank if self.never_fall[rank] and rank in waiting else next(allowed))
            waiting.remove(held[-1])
        return np.array(held)


def _full_matches(terms: Terms, words: int) -> Mask:
    """Which documents have every word of the query in their heading."""
    starts = np.cumsum(terms.lengths) - terms.lengths
    places, which = terms.query_words
    rows = terms.rows[places]
    heading = places - starts[rows] < _HEADING_WORDS
    seen = np.zeros((terms.shape[0], len(terms.query_columns)), bool)
    seen[rows[heading], which[heading]] = True
    return np.asarray(seen.sum(axis=1) == words)


def _negations(evidence: Evidence, pool: Pool) -> tuple[Mask, Mask]:
    """The documents with a word that the query negates: those that negate it, and the rest."""
    language, terms = evidence.language, evidence.terms
    negated = language.negated(evidence.text)
    columns = {column for word in negated if (column := terms.column(word)) is not None}
    denying = np.zeros(terms.shape[0], bool)
    if not columns:
        return denying, denying
    holding, stems = terms.bm25_tf(list(columns)).any(axis=1), set(map(language.stem, negated))
    for place in np.flatnonzero(holding).tolist():
        theirs = language.negated(pool.documents[place].text)
        denying[place] = not stems.isdisjoint(map(language.stem, theirs))
    return denying, holding & ~denying
