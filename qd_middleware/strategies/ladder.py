"""The rungs by which a text is loosened: the subsets of its words, heaviest first.

Their order depends only on the text and on index-wide statistics. A search stops at the first
rung with hits.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from qd_middleware.cluster.searcher import Searcher
from qd_middleware.dsl.leaves import Leaf
from qd_middleware.dsl.syntax import Role, Term
from qd_middleware.routing.case import Case
from qd_middleware.strategies.widening import affordable
from qd_middleware.text.importance import Kind, Token, tokens
from qd_middleware.text.words import words
from qd_middleware.util.json_types import Json

_IMPORTANCE = {Kind.SIZE: 0.3, Kind.NUMBER: 0.3, Kind.MODIFIER: 0.6, Kind.NOUN: 1, Kind.HEAD: 2}
"""By a word's part in the query. IDF can double it."""
_NUMERIC = (Kind.SIZE, Kind.NUMBER)
_LEAST_KEPT = 0.5
"""The share of the query's importance that a sensible rung must exceed."""
_FEWEST_WITHOUT_HEAD, _FEWEST_NOUNS_WITHOUT_HEAD = 3, 2
"""A "quiet ceiling fan" may do for "quiet ceiling fan remote", but "red wool" is no skirt."""
_MOST_COUNTED, _MOST_WEIGHED, _WEIGHT_STEPS = 48, 12, 1_000
"""The last two keep a trial's score exact in the engine's 32-bit floats."""
_MOST_REQUIRED, _PAGES = 4, 50
"""A loosened sentence requires at most that many words, and fewer until it has that many hits."""
_MODEL_DIGITS = 3
"""A number this long is taken for a model or a year, whatever the documents show."""
_MOST_NUMBERS, _NUMBER_SAMPLE = 2, 20


@dataclass(frozen=True)
class Ladder:
    terms: Sequence[Term]
    weights: dict[Token, float]
    fixed: Sequence[Token]
    """The tokens that every rung requires."""
    weighed: Sequence[Token]
    """The tokens that some rungs require, heaviest first. No rung requires the rest."""
    optional: Sequence[Term]
    """All the terms that a rung may go without, stop words included."""

    async def first_rung(self, searcher: Searcher, beyond_matches: bool) -> list[Token] | None:
        """The heaviest subset that one document holds, if it is sensible. It takes one search.

        Each token scores its weight and a bit of its own, so the top score names its tokens.
        `matched_queries` would be simpler, but document-level security removes it.
        """
        scale = _WEIGHT_STEPS / sum(self.weights.values())
        # The lowest bit is left free for the 1 that document-level security adds to every score.
        bits = {token: 2 << n for n, token in enumerate(reversed(self.weighed))}
        boosts = {t: (round(self.weights[t] * scale) << len(bits) + 1) + bits[t] for t in bits}
        optional = {term.text for term in self.optional}

        def trial(leaf: Leaf) -> Json:
            should = [
                {"constant_score": {"filter": leaf.all_words(token.text), "boost": boost}}
                for token, boost in boosts.items()
            ]
            return {"bool": {"should": should, "filter": leaf.without(optional)}}

        matches = [searcher.queries.text] if beyond_matches else []
        query = {"bool": {"must": searcher.queries.best_clause(trial), "must_not": matches}}
        if (score := await searcher.top_score(query)) is None:
            return None
        kept = [token for token in self.weights if round(score) & bits.get(token, 0)]
        if not self._is_sensible([*kept, *self.fixed]):
            return None
        return kept if self._is_short else await self._enough_for_a_page(searcher, kept)

    @property
    def _is_short(self) -> bool:
        return any(token.kind is Kind.HEAD for token in self.weights)

    async def _enough_for_a_page(self, searcher: Searcher, kept: Sequence[Token]) -> list[Token]:
        """A sentence's heaviest words. Its best subset is in one document, and by chance."""
        heaviest = [token for token in self.weighed if token in kept]
        rungs = [heaviest[:size] for size in range(min(len(heaviest), _MOST_REQUIRED), 0, -1)]
        texts = (" ".join(token.text for token in [*rung, *self.fixed]) for rung in rungs)
        counts = await searcher.counts([searcher.queries.words(t, operator="and") for t in texts])
        filled = (rung for rung, count in zip(rungs, counts, strict=True) if count >= _PAGES)
        rung = next(filled, heaviest[:1])
        return [token for token in kept if token in rung]

    def _is_sensible(self, kept: Sequence[Token]) -> bool:
        """Whether the words that are left are still about what the query is about."""
        named = (token for token in self.fixed if token.kind not in _NUMERIC)
        short = self._is_short
        if short and any(self.terms[token.places[0]].role is Role.EXACT for token in named):
            return True  # An identifier or a quoted phrase is reason enough to show a document.
        dropped = {token.kind for token in self.weights if token not in kept}
        nouns = sum(token.kind in (Kind.NOUN, Kind.HEAD) for token in kept)
        if Kind.HEAD in dropped:
            if len(kept) < _FEWEST_WITHOUT_HEAD or nouns < _FEWEST_NOUNS_WITHOUT_HEAD:
                return False
        elif len(kept) == 1:  # "purple sofa" may become "sofa", but "dog food" not "food".
            last = [token for token in self.weights if token.kind not in _NUMERIC][-1:]
            return nouns == 1 and Kind.NOUN not in dropped and [*kept] == last
        # In a sentence, IDF tells its subject from chance words. A short query has no chance words.
        weights = {t: min(_IMPORTANCE[t.kind], 1) for t in self.weights} if short else self.weights
        return sum(weights[token] for token in kept) > _LEAST_KEPT * sum(weights.values())


async def ladder_of(case: Case) -> Ladder | None:
    """None if the text has no word that may be dropped."""
    terms = case.search.query_text.wording.terms
    ruled = (Role.EXCLUDED, Role.CONDITION)
    every = tokens(["" if term.role in ruled else term.text for term in terms], case.language)
    droppable = [t for t in every if all(_may_drop(case, terms[p], t.kind) for p in t.places)]
    if not droppable:
        return None
    models = await _model_numbers(case, every)
    droppable = [token for token in droppable if token not in models]
    weights = await _weights(case, every)
    fixed = [token for token in every if token not in droppable]
    weighed = sorted(droppable, key=weights.__getitem__, reverse=True)
    free = {p for t in droppable for p in t.places}
    in_tokens = {p for t in every for p in t.places}
    optional = [
        term
        for place, term in enumerate(terms)
        if place in free or (place not in in_tokens and _may_drop(case, term, None))
    ]
    most = affordable(case, _MOST_WEIGHED)
    return Ladder(terms, weights, fixed, weighed[:most], optional) if droppable else None


def _may_drop(case: Case, term: Term, kind: Kind | None) -> bool:
    if term.role is Role.EXACT:  # The query syntax takes "6ft" and "3/4" for identifiers.
        return kind in _NUMERIC and term.text[0].isdigit()
    loose = [w for w in case.search.query_text.loose_words if term.start <= w.start < term.end]
    return term.role is Role.LOOSE and len(loose) == len(words(term.text))


async def _weights(case: Case, every: Sequence[Token]) -> dict[Token, float]:
    searcher, counted = case.searcher.index_wide, every[: affordable(case, _MOST_COUNTED)]
    frequencies = await searcher.frequencies([token.text for token in counted])
    rarest = math.log(await searcher.size() + 2)
    idfs = {t: rarest - math.log(n + 1) for t, n in zip(counted, frequencies, strict=True)}
    return {t: _IMPORTANCE[t.kind] * (1 + idfs.get(t, 0) / rarest) for t in every}


async def _model_numbers(case: Case, every: Sequence[Token]) -> set[Token]:
    """The numbers that no other may stand in for, and the words that they belong to.

    In "iphone 15", the number is a model because the documents put numbers after "iphone".
    """
    searcher, found = case.searcher.index_wide, set()
    numbers = [n for n, token in enumerate(every) if token.kind is Kind.NUMBER]
    for n in numbers if len(every) > 1 else ():
        owner = every[n - 1 if n else 1]
        is_model = every[n].text.isdigit() and len(every[n].text) >= _MODEL_DIGITS
        if not (is_model or len(numbers) > _MOST_NUMBERS):
            fields = (await case.loader.layout()).fields
            texts = await searcher.texts(searcher.queries.words(owner.text), _NUMBER_SAMPLE, fields)
            word = re.escape(owner.text.lower())
            beside = re.compile(rf"\b{word}\w? \d" if n else rf"\d {word}")
            is_model = any(beside.search(text.lower()) for text in texts)
        if is_model or len(numbers) > _MOST_NUMBERS:
            found |= {every[n], owner}
    return found
