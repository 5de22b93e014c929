"""What a reordering must leave alone, whatever the scores say."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qd_middleware.candidates.shortlist import Shortlist
from qd_middleware.candidates.source import Pool
from qd_middleware.predictors.evidence import Evidence, Floats
from qd_middleware.rerank.ordering import Order
from qd_middleware.rerank.signals import are_titles, like_titles
from qd_middleware.text.terms import Terms, content_codes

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
    """Exact matches, hits that share the query's negation, and hits that the snapshot lacks."""
    never_rise: Mask
    """Documents that have what the query negates."""
    hits: int
    """How many of the documents are the search's own hits. The rest may be hidden from it."""
    excluded: Mask
    """Those of the rest that lack the query's words, or have a negated one."""

    @classmethod
    def of(cls, evidence: Evidence, pool: Pool) -> Self:
        terms = evidence.terms
        full = _full_matches(terms, len(evidence.words))
        literal = are_titles(terms) or _has_identifiers(evidence)
        negated = evidence.language.negated(evidence.text)
        columns = {column for word in negated if (column := terms.column(word)) is not None}
        holding = np.asarray(terms.bm25_tf(list(columns)).any(axis=1))
        never_fall, never_rise = _held(evidence, pool, negated, holding)
        nobody = np.zeros_like(full)
        return cls(full & literal, bool(full[0]), never_fall, never_rise, len(full), nobody)

    @classmethod
    def of_shortlist(cls, evidence: Evidence, shortlist: Shortlist) -> Self:
        known, hits = shortlist.known, len(shortlist.hits.scores)
        full = shortlist.matches.within(_HEADING_WORDS).all(axis=1) & known
        literal = _are_titles(shortlist) or _has_identifiers(evidence)
        holding = np.zeros_like(full)
        if negated := evidence.language.negated(evidence.text):
            columns = np.isin(shortlist.words, content_codes(" ".join(negated), evidence.language))
            holding = shortlist.matches.counts[:, columns].any(axis=1) | ~known
        never_fall, never_rise = _held(evidence, shortlist.pool, negated, holding)
        excluded = (holding | ~shortlist.matching) & (np.arange(len(known)) >= hits)
        never_rise &= ~excluded
        return cls(full & literal, bool(full[0]), never_fall | ~known, never_rise, hits, excluded)

    def for_senses(self, boosts_exact: bool) -> Self:
        """The cluster's first hits are of any sense, so only those that are the query stay put."""
        leading = np.logical_and.accumulate(self.never_fall)
        return replace(
            self, keeps_top=False, never_fall=self.never_fall if boosts_exact else leading
        )

    def order(self, ranking: Floats) -> Order:
        """The pool's places, best first."""
        order = np.lexsort((-ranking, ~self.first, self.excluded))
        if self.keeps_top and 0 not in order[:_TOP_RANKS]:
            order = np.insert(order[order != 0], _TOP_RANKS - 1, 0)
        if not (self.never_fall.any() or self.never_rise.any()):
            return order
        waiting, held, hits_held = order.tolist(), [], 0
        for rank in range(len(order)):
            allowed = (p for p in waiting if p <= hits_held or not self.never_rise[p])
            held.append(rank if self.never_fall[rank] and rank in waiting else next(allowed))
            waiting.remove(held[-1])
            hits_held += held[-1] < self.hits
        return np.array(held)


def _are_titles(shortlist: Shortlist) -> bool:
    content = shortlist.entries.lengths[shortlist.top]
    every = sum(shortlist.hits.documents[place].text.count(" ") + 1 for place in shortlist.top)
    return like_titles(float(content.mean()), float(1 - content.sum() / every))


def _has_identifiers(evidence: Evidence) -> bool:
    """An embedder cannot tell one size or model number from another."""
    return not all(word.isalpha() for word in evidence.words)


def _full_matches(terms: Terms, words: int) -> Mask:
    """Which documents have every word of the query in their heading."""
    starts = np.cumsum(terms.lengths) - terms.lengths
    places, which = terms.query_words
    rows = terms.rows[places]
    heading = places - starts[rows] < _HEADING_WORDS
    seen = np.zeros((terms.shape[0], len(terms.query_columns)), bool)
    seen[rows[heading], which[heading]] = True
    return np.asarray(seen.sum(axis=1) == words)


def _held(evidence: Evidence, pool: Pool, negated: set[str], holding: Mask) -> tuple[Mask, Mask]:
    """Which documents never fall, and which never rise. `holding` ones have a negated word."""
    language = evidence.language
    staying, stems = (
        np.array([each.exact for each in pool.documents]),
        {*map(language.stem, negated)},
    )
    for place in np.flatnonzero(holding & ~staying).tolist():
        theirs = language.negated(pool.documents[place].text)
        staying[place] = not stems.isdisjoint(map(language.stem, theirs))
    return staying, holding & ~staying
