"""What a word that the caller's documents lack could have been, and the evidence for each guess.

The evidence comes from plain searches under the caller's filters. The engines' suggesters would be
simpler, but they read the whole index's dictionary, hidden documents included.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from qd_middleware.dsl.syntax import Word
from qd_middleware.routing.case import Case
from qd_middleware.strategies.widening import affordable
from qd_middleware.text import wordnet
from qd_middleware.text.english_words import STOP_WORDS
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.typos import dictionary_neighbours, resembling, typo_cost
from qd_middleware.text.words import words
from qd_middleware.util.json_types import Json

_CONTEXT_HITS = 20
_FUZZY_HITS = 10
_CONTEXT_WORDS = 20
_GUESSES = 10
_SPLIT_COST = 1.0
_SMALL_INDEX = 5_000


@dataclass(slots=True)
class Guess:
    text: str
    """A word, or two where a space was left out."""
    cost: float
    in_context: float = 0.0
    """The share of the best hits for the query's other words that hold it."""
    documents: int = 0
    beside_neighbours: int = 0
    """Documents in which it stands next to the word before or after it in the query."""

    def belief(self, size: int) -> float:
        """A noisy channel: how expected the word is here, less how unlikely the slip."""
        expected = (self.documents + 1) / (size + 1) + self.in_context
        if self.text in STOP_WORDS:  # Every document has them, which is no evidence.
            expected = 0.02
        support = 1 + 0.05 * math.log(self.beside_neighbours) if self.beside_neighbours else 0
        return 0.8 * math.log(expected) + support - 3 * self.cost


@dataclass(slots=True)
class Suspect:
    word: Word
    before: str | None
    after: str | None
    """The neighbouring content words, if the documents hold them."""
    capitalised: bool
    """As a name is."""

    def innocence(self, size: int) -> float:
        """The belief that the word is right and simply not indexed, on the scale of `belief`.

        A long word is less likely to come near another by chance, and a large index is less likely
        to lack a real one. With neighbours, a guess is expected to have their support.
        """
        text = self.word.text
        chance = -4.5 - 0.4 * min(len(text), 12) - 0.8 * math.log(max(1, size / _SMALL_INDEX))
        signs = 2.8 * wordnet.is_word(text) + 2 * bool(self.before or self.after)
        return chance + signs + self.capitalised * (1.5 if len(text) < 6 else 0.5)

    def allows(self, guess: Guess) -> bool:
        text = self.word.text
        if any(text == negation + guess.text for negation in ("un", "non", "in", "im", "dis")):
            return False
        return not wordnet.is_word(text) or (guess.beside_neighbours > 0 and guess.cost <= 1)


class _Sample:
    """The words of some hits."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._documents = [set(words(text)) for text in texts]
        self.counts = Counter(word for document in self._documents for word in document)
        self.by_opening: dict[str, list[str]] = {}
        for word in self.counts:
            self.by_opening.setdefault(word[:3], []).append(word)

    def share(self, forms: set[str]) -> float:
        holding = sum(not forms.isdisjoint(document) for document in self._documents)
        return holding / (len(self._documents) + 1)


async def guesses_for(
    case: Case, suspects: Sequence[Suspect], context: Sequence[str]
) -> list[list[Guess]]:
    """For each suspect, the guesses that the caller's documents hold."""
    nearby, similar = await _samples(case, suspects, context)
    seen = sorted(word for word in {*nearby.counts, *similar.counts} if word.isalpha())
    most = affordable(case, _GUESSES, clauses_each=2 * len(suspects))
    guesses = [_shortlist(suspect.word.text, seen, nearby)[:most] for suspect in suspects]
    clauses: list[Json] = []
    for suspect, shortlist in zip(suspects, guesses, strict=True):
        # A word that the analyzer drops has no matches either, and is not at fault.
        clauses.append(case.search.queries.words(suspect.word.text, zero_terms_query="all"))
        for guess in shortlist:
            clauses += [_holding(case, guess.text), _beside(case, suspect, guess.text)]
    counts = iter(await case.searcher.counts(clauses))
    confirmed = []
    for suspect, shortlist in zip(suspects, guesses, strict=True):
        ignored = next(counts)
        for guess in shortlist:
            guess.documents, guess.beside_neighbours = next(counts), next(counts)
        held = [guess for guess in shortlist if guess.documents and suspect.allows(guess)]
        confirmed.append([] if ignored else held)
    return confirmed


async def _samples(
    case: Case, suspects: Sequence[Suspect], context: Sequence[str]
) -> tuple[_Sample, _Sample]:
    """The best hits for the other words, and hits with words spelled like the suspects."""
    search, searcher = case.search, case.searcher
    searched = [name.partition(".")[0] for name in search.queries.fields if "*" not in name]
    fields = list(dict.fromkeys([*(await case.loader.layout()).fields, *searched]))

    async def sample(query: Json, size: int) -> _Sample:
        return _Sample(await searcher.texts(query, size, fields))

    typed = [suspect.word.text for suspect in suspects]
    expansions = affordable(case, _GUESSES, clauses_each=len(typed))
    fuzzy = search.queries.words(typed, fuzziness="AUTO", max_expansions=expansions)
    if not context:
        return _Sample([]), await sample(fuzzy, _CONTEXT_HITS)
    others = search.queries.words(context[: affordable(case, _CONTEXT_WORDS)])
    return await asyncio.gather(
        sample(others, _CONTEXT_HITS),
        sample({"bool": {"must": fuzzy, "should": others}}, _FUZZY_HITS),
    )


def _shortlist(typed: str, seen: Sequence[str], nearby: _Sample) -> list[Guess]:
    """The closest spelling of each ENGLISH.stem, likeliest first, before any is counted."""
    in_hits = set(resembling(typed, seen))
    by_stem: dict[str, set[str]] = {}
    for word in (in_hits | dictionary_neighbours(typed)) - {typed}:
        by_stem.setdefault(ENGLISH.stem(word), set()).add(word)
    guesses = []
    for root, forms in by_stem.items():
        # On a field that is not stemmed, only the form that the documents use will match.
        closest = sorted(forms, key=lambda word: (typo_cost(typed, word), word))
        choices = {closest[0], next((word for word in closest if word in in_hits), closest[0])}
        kin = forms | {
            word for word in nearby.by_opening.get(root[:3], ()) if ENGLISH.stem(word) == root
        }
        guesses += [Guess(word, typo_cost(typed, word), nearby.share(kin)) for word in choices]
    known = set(seen)
    for cut in range(2, len(typed) - 1):
        halves = typed[:cut], typed[cut:]
        if all(_stands_alone(half, known) for half in halves):
            share = min(nearby.share({half}) for half in halves)
            guesses.append(Guess(" ".join(halves), _SPLIT_COST, share))
    guesses.sort(key=lambda g: (g.cost - 0.4 * (g.text in in_hits) - g.in_context, g.text))
    return guesses


def _stands_alone(half: str, seen: set[str]) -> bool:
    return half not in STOP_WORDS and (half in seen or (len(half) > 2 and wordnet.is_word(half)))


def _holding(case: Case, text: str) -> Json:
    if " " in text:
        return case.search.queries.words(text, type="phrase")
    if text in STOP_WORDS:  # The analyzer may drop it.
        return case.search.queries.words(text, zero_terms_query="all")
    return case.search.queries.words(text)


def _beside(case: Case, suspect: Suspect, text: str) -> Json:
    pairs = [(suspect.before, text), (text, suspect.after)]
    phrases = [f"{first} {second}" for first, second in pairs if first and second]
    if not phrases or text in STOP_WORDS:
        return {"match_none": {}}
    queries = [case.search.queries.words(phrase, type="phrase", slop=2) for phrase in phrases]
    return {"bool": {"should": queries}}
