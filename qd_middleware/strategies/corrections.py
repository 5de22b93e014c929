"""What a word that the index lacks could have been: a noisy channel, scored from plain searches.

The engines' suggesters would be simpler, but they read documents that the caller cannot see.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from qd_middleware.cluster.searcher import Searcher
from qd_middleware.dsl.syntax import Word
from qd_middleware.routing.case import Case
from qd_middleware.strategies.widening import affordable
from qd_middleware.text.language import Language
from qd_middleware.text.typos import resembling
from qd_middleware.text.words import words
from qd_middleware.util.json_types import Json

_CONTEXT_HITS, _FUZZY_HITS, _CONTEXT_WORDS, _GUESSES = 20, 10, 20, 10
_SPLIT_COST = 1.0
"""A missing space is as likely as one wrong consonant."""
_SEEN_BONUS = 0.4
"""In the shortlist, a word that the sampled hits hold is worth one more edit to the letters."""
_STEM_OPENING = 3

# The two scores below are log probabilities. Their weights were set on generated typos.
_FREQUENCY, _TYPO = 0.8, 3.0
"""The weights of a guess's log frequency and of its typo cost."""
_STOP_WORD_FREQUENCY = 0.02
"""Every document holds a stop word, which is no evidence for it. It counts as this common."""
_PAIRED, _PAIR_FREQUENCY = 1.0, 0.05
"""The support from standing beside a neighbour of the query at all, and from how often."""
_UNINDEXED = -4.5
"""The score of a correct word that a small index happens to lack."""
_PER_LETTER, _LONG_WORD = 0.4, 12
"""A longer word is less likely to come near another by chance."""
_SMALL_INDEX = 5_000
"""A larger index is less likely to lack a real word."""
_IN_DICTIONARY, _HAS_NEIGHBOURS = 2.8, 2.0
"""With neighbours, a true correction is expected to have their support."""
_SHORT_NAME, _LONG_NAME, _NAME_LETTERS = 1.5, 0.5, 6
"""A capitalised word may be a name, above all a short one."""


@dataclass(frozen=True, slots=True)
class Guess:
    text: str
    """A word, or two where a space was left out."""
    cost: float
    in_context: float
    """The share of the best hits for the query's other words that hold it."""
    documents: int = 0
    paired: int = 0
    """The documents in which it stands near the word before or after it in the query."""

    def correction_score(self, size: int, language: Language) -> float:
        frequency = (self.documents + 1) / (size + 1) + self.in_context
        if self.text in language.stop_words:
            frequency = _STOP_WORD_FREQUENCY
        support = _PAIRED + _PAIR_FREQUENCY * math.log(self.paired) if self.paired else 0
        return _FREQUENCY * math.log(frequency) + support - _TYPO * self.cost


@dataclass(frozen=True, slots=True)
class Suspect:
    word: Word
    before: str | None
    after: str | None
    """The neighbouring content words, if the documents hold them."""
    capitalised: bool
    in_dictionary: bool

    @classmethod
    def of(cls, text: str, word: Word, context: Sequence[str], language: Language) -> Self:
        sides = (reversed(words(text[: word.start])), words(text[word.end :]))
        nearest = (next((w for w in side if w not in language.stop_words), None) for side in sides)
        before, after = (each if each in context else None for each in nearest)
        capitalised = text[word.start : word.end].istitle()
        return cls(word, before, after, capitalised, language.dictionary.is_word(word.text))

    def keep_score(self, size: int) -> float:
        """The score of the word being right and not indexed, which a correction must beat."""
        length = len(self.word.text)
        score = _UNINDEXED - _PER_LETTER * min(length, _LONG_WORD)
        score -= _FREQUENCY * math.log(max(1, size / _SMALL_INDEX))
        score += _IN_DICTIONARY * self.in_dictionary
        score += _HAS_NEIGHBOURS * bool(self.before or self.after)
        return score + self.capitalised * (_SHORT_NAME if length < _NAME_LETTERS else _LONG_NAME)

    def allows(self, guess: Guess, language: Language) -> bool:
        """A negation keeps its sense. A dictionary word changes only by one typo, in context."""
        if language.negates(self.word.text, guess.text):
            return False
        return not self.in_dictionary or (guess.paired > 0 and guess.cost <= 1)


class _Sample:
    """The words of some hits."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._documents = [set(words(text)) for text in texts]
        self.counts = Counter(word for document in self._documents for word in document)
        self.by_opening: dict[str, list[str]] = {}
        for word in self.counts:
            self.by_opening.setdefault(word[:_STEM_OPENING], []).append(word)

    def share(self, forms: set[str]) -> float:
        holding = sum(not forms.isdisjoint(document) for document in self._documents)
        return holding / (len(self._documents) + 1)


async def corrections_for(
    case: Case, suspects: Sequence[Suspect], context: Sequence[str]
) -> list[list[str]]:
    """For each suspect, the guesses that are likelier than the word as typed, best first."""
    searcher, language = case.searcher.index_wide, case.language
    nearby, similar = await _samples(case, suspects, context)
    seen = sorted(word for word in {*nearby.counts, *similar.counts} if word.isalpha())
    most = affordable(case, _GUESSES, clauses_each=2 * len(suspects))
    shortlists = [_shortlist(each.word.text, seen, nearby, language)[:most] for each in suspects]
    clauses: list[Json] = []
    for suspect, shortlist in zip(suspects, shortlists, strict=True):
        # A word that the analyzer drops has no matches either, and is not at fault.
        clauses.append(searcher.queries.words(suspect.word.text, zero_terms_query="all"))
        for guess in shortlist:
            clauses.append(holding(searcher, guess.text, language))
            clauses.append(_paired(searcher, suspect, guess.text, language))
    every_count, size = await asyncio.gather(searcher.counts(clauses), searcher.size())
    counts, found = iter(every_count), []
    for suspect, shortlist in zip(suspects, shortlists, strict=True):
        dropped = next(counts)
        counted = [replace(g, documents=next(counts), paired=next(counts)) for g in shortlist]
        scores = {
            guess.text: guess.correction_score(size, language)
            for guess in counted
            if guess.documents and not dropped and suspect.allows(guess, language)
        }
        likelier = [text for text in scores if scores[text] > suspect.keep_score(size)]
        found.append(sorted(likelier, key=scores.__getitem__, reverse=True))
    return found


def holding(searcher: Searcher, guess: str, language: Language) -> Json:
    """Matches the documents that hold a guess in a search field."""
    if " " in guess:
        return searcher.queries.words(guess, search_only=True, type="phrase")
    # The analyzer may drop a stop word, and then no document can be said to lack it.
    options = {"zero_terms_query": "all"} if guess in language.stop_words else {}
    return searcher.queries.words(guess, search_only=True, **options)


async def _samples(
    case: Case, suspects: Sequence[Suspect], context: Sequence[str]
) -> tuple[_Sample, _Sample]:
    """The best hits for the other words, and hits with words spelled like the suspects."""
    searcher = case.searcher.index_wide
    searched = [name.partition(".")[0] for name in searcher.queries.fields if "*" not in name]
    fields = list(dict.fromkeys([*(await case.loader.layout()).fields, *searched]))

    async def sample(query: Json, size: int) -> _Sample:
        return _Sample(await searcher.texts(query, size, fields))

    typed = [suspect.word.text for suspect in suspects]
    options = {"fuzziness": "AUTO", "max_expansions": affordable(case, _GUESSES, len(typed))}
    fuzzy = searcher.queries.words(typed, search_only=True, **options)
    if not context:
        return _Sample([]), await sample(fuzzy, _CONTEXT_HITS)
    others = searcher.queries.words(context[: affordable(case, _CONTEXT_WORDS)])
    return await asyncio.gather(
        sample(others, _CONTEXT_HITS),
        sample({"bool": {"must": fuzzy, "should": others}}, _FUZZY_HITS),
    )


def _shortlist(typed: str, seen: Sequence[str], nearby: _Sample, language: Language) -> list[Guess]:
    """The closest spelling of each stem, likeliest first, before any is counted."""
    dictionary, stem = language.dictionary, language.stem
    in_hits = set(resembling(typed, seen))
    costs = {w: dictionary.typo_cost(typed, w) for w in in_hits.union(dictionary.neighbours(typed))}
    by_stem: dict[str, set[str]] = {}
    for word in costs.keys() - {typed}:
        by_stem.setdefault(stem(word), set()).add(word)
    guesses = []
    for root, forms in by_stem.items():
        # On a field that is not stemmed, only the form that the documents use will match.
        closest = sorted(forms, key=lambda word: (costs[word], word))
        choices = {closest[0], next((word for word in closest if word in in_hits), closest[0])}
        similar = nearby.by_opening.get(root[:_STEM_OPENING], ())
        share = nearby.share(forms | {word for word in similar if stem(word) == root})
        guesses += [Guess(word, costs[word], share) for word in choices]

    known = set(seen)

    def stands_alone(half: str) -> bool:
        listed = len(half) > 2 and dictionary.is_word(half)
        return half not in language.stop_words and (half in known or listed)

    for cut in range(2, len(typed) - 1):
        if all(map(stands_alone, halves := (typed[:cut], typed[cut:]))):
            share = min(nearby.share({half}) for half in halves)
            guesses.append(Guess(" ".join(halves), _SPLIT_COST, share))
    guesses.sort(key=lambda g: (g.cost - _SEEN_BONUS * (g.text in in_hits) - g.in_context, g.text))
    return guesses


def _paired(searcher: Searcher, suspect: Suspect, guess: str, language: Language) -> Json:
    pairs = [(suspect.before, guess), (guess, suspect.after)]
    phrases = [f"{first} {second}" for first, second in pairs if first and second]
    if not phrases or guess in language.stop_words:
        return {"match_none": {}}
    return {"bool": {"should": [searcher.queries.words(p, type="phrase", slop=2) for p in phrases]}}
