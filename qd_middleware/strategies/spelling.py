"""Correcting words that the caller's documents lack."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from qd_middleware.dsl.syntax import Word, spliced
from qd_middleware.predictors.evidence import Need
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import Stage
from qd_middleware.strategies.corrections import Suspect, guesses_for
from qd_middleware.strategies.widening import has_few_hits, protected_words
from qd_middleware.text.english_words import STOP_WORDS
from qd_middleware.text.typos import begins_a_word
from qd_middleware.text.wordnet import as_name, is_word
from qd_middleware.text.words import words

Edit = tuple[int, int, str]

_MOST_CHECKED = 64
_MOST_CORRECTED = 4
_LENGTHS = range(3, 31)


class Spelling:
    name = "spelling"
    stage = Stage.TEXT

    async def propose(self, case: Case) -> Proposal | None:
        candidates = _correctable(case)
        few = bool(candidates) and await has_few_hits(case)
        # A search that is about to be probed can afford to doubt dictionary words too.
        predicted = not (
            (case.mode == "auto" and not case.forced and (case.difficulty or 0) < 0.27)
            or case.search.unranked
        )
        lacking = await _lacking(case, candidates, thorough=case.forced or few or predicted)
        if not lacking and not few:
            return None
        edits = await _joins(case, candidates, lacking, few)
        left = [w for w in lacking if not any(start <= w.start < end for start, end, _ in edits)]
        edits += await _replacements(case, left)
        if not edits:
            return None
        text = case.search.text
        edits = [(start, end, _cased_like(text[start:end], new)) for start, end, new in edits]
        changes = ", ".join(f'"{text[start:end]}" as "{new}"' for start, end, new in sorted(edits))
        return Proposal(f"Read {changes}, which the documents hold.", text=spliced(text, edits))


def uncommon_words(case: Case) -> list[str]:
    """All that it would doubt in an easy search with enough hits."""
    return [word.text for word in _correctable(case) if not _is_common(word.text)]


def _correctable(case: Case) -> list[Word]:
    search, protected = case.search, protected_words(case.settings)
    last = search.query_text.unfinished_word
    finished = [last] if last and len(last.text) > 3 and not begins_a_word(last.text) else []
    return [
        word
        for word in search.query_text.loose_words[:_MOST_CHECKED] + finished
        if _is_spelt(word.text) and word.text not in protected
    ]


def _is_spelt(word: str) -> bool:
    """In Latin, Greek or Cyrillic letters. Elsewhere a run of letters need not be a word."""
    return word.isalpha() and (word.isascii() or max(word) < "\u0530")


async def _lacking(case: Case, candidates: Sequence[Word], thorough: bool) -> list[Word]:
    """The words that no visible document holds. Dictionary words are trusted unless `thorough`."""
    doubtful = [
        word
        for word in candidates
        if word.text not in STOP_WORDS
        and (thorough or not _is_common(word.text))
        and not (case.loader.first_pass and case.loader.first_pass.shows(word.text))
    ]
    probed = not (
        (case.mode == "auto" and not case.forced and (case.difficulty or 0) < 0.27)
        or case.search.unranked
        or case.forced
    )
    if doubtful and probed and all(_is_common(word.text) for word in doubtful):
        # The pool is about to be fetched anyway, and it vouches for most dictionary words.
        terms = (await case.evidence(Need.POOL)).terms
        doubtful = [word for word in doubtful if terms.column(word.text) is None]
    if not doubtful:
        return []
    last = case.search.query_text.unfinished_word
    clauses = [
        case.search.queries.words(word.text, **({"type": "bool_prefix"} if word == last else {}))
        for word in doubtful
    ]
    counts = await case.searcher.counts(clauses)
    return [word for word, count in zip(doubtful, counts, strict=True) if not count]


@lru_cache(maxsize=20_000)
def _is_common(word: str) -> bool:
    """WordNet's many names of places and people are too often what a slip happens to spell."""
    return word in STOP_WORDS or (is_word(word) and as_name(word) is None)


async def _joins(
    case: Case, candidates: Sequence[Word], lacking: Sequence[Word], few: bool
) -> list[Edit]:
    """Pairs such as "bath tub", which the documents write as one word and never as two."""
    search = case.search
    pairs = [
        (first, second)
        for first, second in pairwise(candidates)
        if search.text[first.end : second.start] in (" ", "-")
        and (few or first in lacking or second in lacking)
        and _may_join(first, second, lacking)
    ]
    clauses = [search.queries.words(a.text + b.text) for a, b in pairs]
    clauses += [search.queries.words([a.text, b.text], type="phrase") for a, b in pairs]
    counts = await case.searcher.counts(clauses)
    edits: list[Edit] = []
    for (first, second), joined, apart in zip(pairs, counts, counts[len(pairs) :], strict=False):
        if joined and not apart and not (edits and edits[-1][1] > first.start):
            edits.append((first.start, second.end, first.text + second.text))
    return edits


def _may_join(first: Word, second: Word, lacking: Sequence[Word]) -> bool:
    if any(word in lacking and not is_word(word.text) for word in (first, second)):
        return True
    content = STOP_WORDS.isdisjoint((first.text, second.text))
    return content and (first in lacking or second in lacking or is_word(first.text + second.text))


async def _replacements(case: Case, lacking: Sequence[Word]) -> list[Edit]:
    text, absent = case.search.text, {word.text for word in lacking}
    context = [w for w in words(case.search.plain_text) if w not in STOP_WORDS and w not in absent]
    suspects = [
        _suspect(text, word, set(context))
        for word in lacking
        if len(word.text) in _LENGTHS and not _is_acronym(text, word)
    ]
    suspects = [s for s in suspects if s.before or s.after or not is_word(s.word.text)]
    suspects = sorted(suspects, key=lambda s: is_word(s.word.text))[:_MOST_CORRECTED]
    if not suspects:
        return []
    found = await guesses_for(case, suspects, context)
    size = await case.searcher.size() if any(found) else 0
    edits = []
    for suspect, guesses in zip(suspects, found, strict=True):
        best = max(guesses, key=lambda guess: guess.belief(size), default=None)
        if best and best.belief(size) > suspect.innocence(size):
            edits.append((suspect.word.start, suspect.word.end, best.text))
    return edits


def _is_acronym(text: str, word: Word) -> bool:
    """True of "PPARy" and "BPA", unless the user writes everything in capitals."""
    typed = text[word.start : word.end]
    if typed.isupper():
        return len(typed) <= 4 or not text.isupper()
    return not typed[1:].islower()


def _suspect(text: str, word: Word, context: set[str]) -> Suspect:
    before = next((w for w in reversed(words(text[: word.start])) if w not in STOP_WORDS), None)
    after = next((w for w in words(text[word.end :]) if w not in STOP_WORDS), None)
    return Suspect(
        word,
        before if before in context else None,
        after if after in context else None,
        capitalised=text[word.start : word.end].istitle(),
    )


def _cased_like(typed: str, word: str) -> str:
    if typed.isupper():
        # In capitals, AND, OR and NOT would become operators.
        return word if word in ("and", "or", "not") else word.upper()
    return word.capitalize() if typed[0].isupper() else word
