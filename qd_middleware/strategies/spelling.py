"""`spelling`: correcting words that the index lacks.

A correction is chosen from the text and from the whole index as the caller can see it, and not
from the request's filters. A facet's count and its click therefore read the text alike, with
nothing remembered. A corrected word is shown only if documents under the filters hold it.
"""

from collections.abc import Sequence
from itertools import pairwise

from qd_middleware.dsl.plan import Plan
from qd_middleware.dsl.syntax import Edit, Word, spliced
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import Stage
from qd_middleware.strategies.corrections import Suspect, corrections_for, holding
from qd_middleware.strategies.widening import protected_words
from qd_middleware.text.words import words

_MOST_CHECKED, _MOST_CORRECTED = 64, 4
_LENGTHS = range(3, 31)
_SHORT_QUERY = 3
"""In a longer `or` query, one absent dictionary word does too little harm to be worth a search."""
_LONGEST_ACRONYM = 4
_MOST_RUNNERS_UP = 2
_LAST_CYRILLIC = "\u052f"


class Spelling:
    name = "spelling"
    stage = Stage.TEXT

    def prepare(self, case: Case) -> None:
        _doubtful(case)

    async def propose(self, case: Case) -> Proposal | None:
        if case.search.query_text.requires_every_word and await case.matches():
            return None
        candidates, doubtful, thorough = _doubtful(case)
        lacking = await _lacking(case, doubtful)
        if not (lacking or thorough):
            return None
        joins = await _joins(case, candidates, lacking, thorough)
        left = [w for w in lacking if not any(start <= w.start < end for start, end, _ in joins)]
        choices = [[join] for join in joins] + await _replacements(case, left)
        return await _proposal(case, await _first_with_hits(case, choices)) if choices else None


def _doubtful(case: Case) -> tuple[list[Word], list[Word], bool]:
    """The words that may be corrected, those to check, and whether dictionary words are checked."""
    if (found := case.loader.memo.get(key := (Spelling.name, case.forced))) is None:
        language, candidates = case.language, _correctable(case)
        short = len(case.loader.so_far.words) <= _SHORT_QUERY
        thorough = case.forced or short or case.search.query_text.conjunctive
        doubtful = [
            word
            for word in candidates
            if word.text not in language.stop_words
            and (thorough or not language.dictionary.is_common(word.text))
        ]
        found = case.loader.memo[key] = candidates, doubtful, thorough
    return found


def _correctable(case: Case) -> list[Word]:
    text, language = case.search.query_text, case.language
    last = text.unfinished_word
    finished = last and len(last.text) > 3 and not language.dictionary.begins_a_word(last.text)
    # Under `or`, correcting a negated word would add the very documents that are not wanted.
    negated = () if text.requires_every_word else language.negated(text.plain)
    protected = protected_words(case.settings)
    return [
        word
        for word in text.loose_words[:_MOST_CHECKED] + ([last] if last and finished else [])
        if _is_spelt(word.text) and word.text not in protected and word.text not in negated
    ]


def _is_spelt(word: str) -> bool:
    """True in Latin, Greek or Cyrillic letters. Elsewhere a run of letters need not be a word."""
    return word.isalpha() and (word.isascii() or max(word) <= _LAST_CYRILLIC)


def _is_shown(case: Case, phrase: str) -> bool:
    return case.loader.first_pass is not None and case.loader.first_pass.shows(phrase)


async def _lacking(case: Case, doubtful: Sequence[Word]) -> list[Word]:
    """The words that no document holds."""
    doubtful = [word for word in doubtful if not _is_shown(case, word.text)]
    if not doubtful:
        return []
    searcher, last = case.searcher.index_wide, case.search.query_text.unfinished_word
    clauses = [
        searcher.queries.words(word.text, type="bool_prefix" if word == last else "best_fields")
        for word in doubtful
    ]
    counts = await searcher.counts(clauses)
    return [word for word, count in zip(doubtful, counts, strict=True) if not count]


async def _joins(
    case: Case, candidates: Sequence[Word], lacking: Sequence[Word], thorough: bool
) -> list[Edit]:
    """Pairs such as "bath tub", which the documents write as one word and never as two."""
    is_word, stop_words = case.language.dictionary.is_word, case.language.stop_words

    def may_join(first: Word, second: Word) -> bool:
        if case.search.text[first.end : second.start] not in (" ", "-"):
            return False
        absent = [word.text for word in (first, second) if word in lacking]
        if not all(map(is_word, absent)):
            return True
        if not stop_words.isdisjoint((first.text, second.text)):
            return False
        compound = thorough and is_word(first.text + second.text)
        return bool(absent) or (compound and not _is_shown(case, f"{first.text} {second.text}"))

    pairs = (
        [pair for pair in pairwise(candidates) if may_join(*pair)] if thorough or lacking else []
    )
    if not pairs:
        return []
    searcher = case.searcher.index_wide
    clauses = [holding(searcher, a.text + b.text, case.language) for a, b in pairs]
    clauses += [searcher.queries.words([a.text, b.text], type="phrase") for a, b in pairs]
    counts = await searcher.counts(clauses)
    edits: list[Edit] = []
    for (first, second), joined, apart in zip(pairs, counts, counts[len(pairs) :], strict=False):
        if joined and not apart and not (edits and edits[-1][1] > first.start):
            edits.append((first.start, second.end, first.text + second.text))
    return edits


async def _replacements(case: Case, lacking: Sequence[Word]) -> list[list[Edit]]:
    """For each word that can be corrected, its corrections, likeliest first."""
    if not lacking:
        return []
    text, language = case.search.text, case.language
    skipped = language.stop_words | {word.text for word in lacking}
    context = [word for word in words(case.search.plain_text) if word not in skipped]
    suspects = [
        Suspect.of(text, word, context, language)
        for word in lacking
        if len(word.text) in _LENGTHS and not _is_acronym(text, word)
    ]
    suspects = [s for s in suspects if s.before or s.after or not s.in_dictionary]
    suspects = sorted(suspects, key=lambda suspect: suspect.in_dictionary)[:_MOST_CORRECTED]
    found = await corrections_for(case, suspects, context) if suspects else []
    return [
        [(suspect.word.start, suspect.word.end, each) for each in corrections]
        for suspect, corrections in zip(suspects, found, strict=True)
        if corrections
    ]


async def _first_with_hits(case: Case, choices: Sequence[Sequence[Edit]]) -> list[Edit]:
    """The likeliest corrections, or a runner-up if only that gives the search any hit.

    A facet with a count above zero stops at the same reading as the search that counted it.
    """
    best = [choice[0] for choice in choices]
    runners_up = [
        [*best[:n], edit, *best[n + 1 :]] for n, choice in enumerate(choices) for edit in choice[1:]
    ]
    if runners_up and (case.search.query_text.conjunctive or case.search.queries.filters):
        for edits in [best, *runners_up[:_MOST_RUNNERS_UP]]:
            if await case.under(Plan(_edited(case.search.text, edits))).matches():
                return edits
    return best


async def _proposal(case: Case, edits: Sequence[Edit]) -> Proposal | None:
    search, searcher, shown = case.search, case.searcher, edits
    if search.queries.filters:
        counts = await searcher.counts([holding(searcher, new, case.language) for *_, new in edits])
        shown = [edit for edit, count in zip(edits, counts, strict=True) if count]
    # A correction that no hit holds still decides how the text is loosened, and what the facets
    # outside a `post_filter` count.
    if not (shown or search.query_text.conjunctive or search.envelope.post_filters):
        return None
    changes = ", ".join(f'"{search.text[a:b]}" as "{new}"' for a, b, new in sorted(shown))
    return Proposal(
        f"Read {changes}, which the documents hold." if shown else "No hit holds a correction.",
        text=_edited(search.text, edits),
        shown=_edited(search.text, shown),
    )


def _is_acronym(text: str, word: Word) -> bool:
    """True of "PPARy" and "BPA", unless the user writes everything in capitals."""
    typed = text[word.start : word.end]
    if typed.isupper():
        return len(typed) <= _LONGEST_ACRONYM or not text.isupper()
    return not typed[1:].islower()


def _edited(text: str, edits: Sequence[Edit]) -> str:
    return spliced(text, [(a, b, _cased_like(text[a:b], new)) for a, b, new in edits])


def _cased_like(typed: str, word: str) -> str:
    if typed.isupper():
        # In capitals, AND, OR and NOT would become operators.
        return word if word in ("and", "or", "not") else word.upper()
    return word.capitalize() if typed[0].isupper() else word
