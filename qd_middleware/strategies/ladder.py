"""The rungs by which a text is loosened: the subsets of its words, heaviest first.

Their order depends only on the text and on index-wide statistics. A search stops at the first
rung with hits. With a snapshot, meaning has a say in whether that rung makes sense. If it has fewer
hits than `few_hits` asks for, it also does without the words that equally close documents lack.
"""

import asyncio
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qd_middleware.cluster.searcher import Searcher
from qd_middleware.dsl.leaves import Leaf
from qd_middleware.dsl.syntax import Role, Term
from qd_middleware.embedding.embedder import Query
from qd_middleware.routing.case import Case
from qd_middleware.strategies.closeness import CLOSE, Closeness, Judged
from qd_middleware.strategies.widening import affordable
from qd_middleware.text.importance import Kind, Token, tokens
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.words import words
from qd_middleware.util.json_types import Json

_IMPORTANCE = {Kind.SIZE: 0.3, Kind.NUMBER: 0.3, Kind.MODIFIER: 0.6, Kind.NOUN: 1, Kind.HEAD: 2}
"""By a word's part in the query. IDF can double it."""
_NUMERIC, _NOUNS = (Kind.SIZE, Kind.NUMBER), (Kind.NOUN, Kind.HEAD)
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
_UNRELATED, _CONVINCING = 0.35, 0.5
"""Cosines. Below the first, shared words are chance. From the second, two of them are enough."""
_PAGE, _AS_CLOSE = 10, 0.1
"""A document is as close as the best one if its cosine is within that much."""


class _Match(NamedTuple):
    """A document that a trial found."""

    tokens: frozenset[Token]
    cosine: float | None = None


@dataclass(frozen=True)
class Ladder:
    terms: Sequence[Term]
    weights: dict[Token, float]
    absent: frozenset[Token]
    """The tokens that no document holds."""
    fixed: Sequence[Token]
    """The tokens that every rung requires."""
    weighed: Sequence[Token]
    """The tokens that some rungs require, heaviest first. No rung requires the rest."""
    optional: Sequence[Term]
    """All the terms that a rung may go without, stop words included."""

    async def rung(self, case: Case, beyond_matches: bool) -> list[Token] | None:
        """The tokens to require, or None if no sensible subset has a hit."""
        closeness = await _closeness(case)
        fullest, nearest = await self._trial(case, closeness, beyond_matches)
        if not fullest:
            return None
        kept = fullest[0].tokens
        evidence = [*fullest, *(match for match in nearest if match.tokens == kept)]
        if not self._makes_sense(kept, [match.cosine for match in evidence]):
            return None
        hits = sum(match.tokens == kept for match in fullest)
        if closeness and self._is_short and hits < min(case.settings.few_hits, _PAGE):
            kept = self._shared(kept, nearest, closeness.query)
        rung = [token for token in self.weights if token in kept]
        return (
            rung
            if self._is_short
            else await self._enough_for_a_page(case.searcher.index_wide, rung)
        )

    async def _trial(
        self, case: Case, closeness: Closeness | None, beyond_matches: bool
    ) -> tuple[list[_Match], list[_Match]]:
        """The documents with the heaviest subsets: of all, and of those that are close in meaning.

        Each token scores its weight and a bit of its own, so a score names its tokens.
        `matched_queries` would be simpler, but document-level security removes it.
        """
        searcher = case.searcher.index_wide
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

        def match(score: float | None, cosine: float | None = None) -> _Match:
            return _Match(
                frozenset(t for t, bit in bits.items() if round(score or 0) & bit), cosine
            )

        def matched(found: Sequence[Judged]) -> list[_Match]:
            return [match(hit.score, cosine) for hit, cosine in found]

        if not closeness:
            score = await searcher.top_score(query)
            return [] if score is None else [match(score)], []
        best, nearest = await asyncio.gather(closeness.best(query, _PAGE), closeness.nearest(query))
        return matched(best), matched(nearest)

    def _makes_sense(self, kept: frozenset[Token], cosines: Sequence[float | None]) -> bool:
        """The words decide, unless the best documents are clearly unrelated or clearly close."""
        left, closest = [*kept, *self.fixed], max(filter(None, cosines), default=0)
        if self._is_short and any(self._identifies(token) for token in self.fixed):
            return True  # An identifier or a quoted phrase is reason enough to show a document.
        if self._is_sensible(left):
            return len(left) == len(self.weights) or None in cosines or closest >= _UNRELATED
        sold = not any(token.kind is Kind.HEAD for token in self.absent)
        return sold and _is_a_phrase(left) and closest >= _CONVINCING

    def _identifies(self, token: Token) -> bool:
        return token.kind not in _NUMERIC and self.terms[token.places[0]].role is Role.EXACT

    def _shared(
        self, kept: frozenset[Token], nearest: Sequence[_Match], query: Query
    ) -> frozenset[Token]:
        """What a page of the closest documents has of a rung. What they lack cannot matter much.

        A word is left alone only if it is the head, or the one that pulls the meaning most.
        """
        importance = query.importance()
        pulls = {
            t: max((importance.get(w, 0) for w in words(t.text)), default=0) for t in self.weights
        }
        subjects = {t for t in pulls if t.kind is Kind.HEAD} | {max(pulls, key=pulls.__getitem__)}
        least = max(CLOSE, max((match.cosine or 0 for match in nearest), default=0) - _AS_CLOSE)
        for match in [match for match in nearest if (match.cosine or 0) >= least][:_PAGE]:
            left = [*kept & match.tokens, *self.fixed]
            if _is_a_phrase(left) or not subjects.isdisjoint(left):
                kept &= match.tokens
        return kept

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
        short = self._is_short
        dropped = {token.kind for token in self.weights if token not in kept}
        nouns = sum(token.kind in _NOUNS for token in kept)
        if Kind.HEAD in dropped:
            if len(kept) < _FEWEST_WITHOUT_HEAD or nouns < _FEWEST_NOUNS_WITHOUT_HEAD:
                return False
        elif len(kept) == 1:  # "purple sofa" may become "sofa", but "dog food" not "food".
            last = [token for token in self.weights if token.kind not in _NUMERIC][-1:]
            return nouns == 1 and Kind.NOUN not in dropped and [*kept] == last
        # In a sentence, IDF tells its subject from chance words. A short query has no chance words.
        weights = {t: min(_IMPORTANCE[t.kind], 1) for t in self.weights} if short else self.weights
        return sum(weights[token] for token in kept) > _LEAST_KEPT * sum(weights.values())


def _is_a_phrase(left: Sequence[Token]) -> bool:
    """One word is not enough, however close: cat food is close to "dog food"."""
    kinds = [token.kind for token in left if token.kind not in _NUMERIC]
    return len(kinds) > 1 and any(kind in _NOUNS for kind in kinds)


async def _closeness(case: Case) -> Closeness | None:
    vectors = case.loader.sources.vectors
    reads = vectors and (case.language is ENGLISH or not vectors.embedder.english_only)
    return await Closeness.of(case) if reads else None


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
    weights, absent = await _weights(case, every)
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
    return Ladder(terms, weights, absent, fixed, weighed[:most], optional) if droppable else None


def _may_drop(case: Case, term: Term, kind: Kind | None) -> bool:
    if term.role is Role.EXACT:  # The query syntax takes "6ft" and "3/4" for identifiers.
        return kind in _NUMERIC and term.text[0].isdigit()
    loose = [w for w in case.search.query_text.loose_words if term.start <= w.start < term.end]
    return term.role is Role.LOOSE and len(loose) == len(words(term.text))


async def _weights(
    case: Case, every: Sequence[Token]
) -> tuple[dict[Token, float], frozenset[Token]]:
    """Each token's weight, and the tokens that no document holds."""
    searcher, counted = case.searcher.index_wide, every[: affordable(case, _MOST_COUNTED)]
    frequencies = await searcher.frequencies([token.text for token in counted])
    rarest = math.log(await searcher.size() + 2)
    idfs = {t: rarest - math.log(n + 1) for t, n in zip(counted, frequencies, strict=True)}
    absent = frozenset(t for t, n in zip(counted, frequencies, strict=True) if not n)
    return {t: _IMPORTANCE[t.kind] * (1 + idfs.get(t, 0) / rarest) for t in every}, absent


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
