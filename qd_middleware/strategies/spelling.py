"""`spelling`: also searching for the text as the documents write it.

The reading is chosen from the text and from the whole index as the caller can see it, and not from
the request's filters. A facet's count and its click therefore read the text alike, with nothing
remembered. The vocabulary only guesses: one search in the caller's name decides, and a form is
shown only if documents under the caller's filters hold it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from qd_middleware.dsl.plan import Form, Plan, Reading
from qd_middleware.dsl.syntax import spliced
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import Stage
from qd_middleware.strategies.confirming import Confirmation, holding
from qd_middleware.strategies.corrections import SURE, WORTH_SUGGESTING, Change, Guess, Support
from qd_middleware.strategies.guessing import SHORT_QUERY, Guesser, Spans
from qd_middleware.strategies.lexicon import Lexicon
from qd_middleware.strategies.sampled_words import lacking_spans, sample_around
from qd_middleware.strategies.widening import affordable, protected_words
from qd_middleware.text.language_detection import is_foreign
from qd_middleware.text.synonyms import rules
from qd_middleware.text.vocabulary import Vocabulary
from qd_middleware.text.written_forms import TOKEN
from qd_middleware.util.json_types import Json
from qd_middleware.util.ttl_cache import TTLCache

_FOR_A_SPAN, _FOR_A_SAMPLED_SPAN = 3, 8
_MOST_READINGS = 6
_MOST_INDICES = 256
_SYNTAX = re.compile(r'[/:"()*?~^\\+|&!<>=\[\]{}]|(?<!\w)-')


class Spelling:
    name = "spelling"
    stage = Stage.TEXT

    def __init__(self) -> None:
        self._lexicons: TTLCache[str, Lexicon] = TTLCache(_MOST_INDICES)

    def prepare(self, case: Case) -> None:
        self._from_vocabulary(case, _spans(case))

    async def propose(self, case: Case) -> Proposal | None:
        spans = _spans(case)
        if vocabulary := case.loader.sources.profile.vocabulary:
            guesses, size = self._from_vocabulary(case, spans), vocabulary.size
        else:
            guesses = await _from_a_sample(case, spans)
            size = await case.searcher.index_wide.size() if guesses else 0
        if not (guesses := [*_from_rules(case, spans), *guesses]):
            return None
        confirmation = Confirmation(case, [each for each in guesses if _is_allowed(case, each)])
        sure, likely = _judged(case, confirmation.guesses if vocabulary else (), size)
        ahead = [*_whole_texts(case, _orders(case, sure)), *_under_filters(case, [*sure, *likely])]
        counted = await confirmation.counted(ahead, _plan(case, sure) if sure else None)
        return await _proposal(case, confirmation, *_judged(case, counted, size))

    def _from_vocabulary(self, case: Case, spans: Spans) -> list[Guess]:
        if (vocabulary := case.loader.sources.profile.vocabulary) is None:
            return []
        guesses: list[Guess] | None = case.loader.memo.get(key := (Lexicon, case.forced))
        if guesses is None:
            lexicon = self._lexicons.get(case.search.index)
            if lexicon is None or lexicon.known is not vocabulary:
                self._lexicons.put(case.search.index, lexicon := Lexicon(vocabulary, case.language))
            every = Guesser(spans, lexicon).guesses()
            guesses = case.loader.memo[key] = every and _promising(case, vocabulary, every)
        return guesses


def _promising(case: Case, vocabulary: Vocabulary, guesses: Iterable[Guess]) -> list[Guess]:
    if not vocabulary.stemmed_fields.isdisjoint(case.search.queries.fields):
        guesses = (guess for guess in guesses if guess.change is not Change.INFLECTION)
    odds = {guess: guess.log_odds(vocabulary.size, case.language) for guess in guesses}
    least = {Change.TYPO: WORTH_SUGGESTING}
    likely = {g: value for g, value in odds.items() if value > least.get(g.change, SURE)}
    return _shortlist(likely, _FOR_A_SPAN)


def _spans(case: Case) -> Spans:
    spans: Spans | None = case.loader.memo.get(key := (Spelling.name, case.forced))
    if spans is None:
        text, short = case.search.query_text, len(case.loader.so_far.words) <= SHORT_QUERY
        # Under `or`, respelling a negated word would add the very documents that are not wanted.
        negated = () if text.requires_every_word else case.language.negated(text.plain)
        kept = protected_words(case.settings).union(negated)
        spans = case.loader.memo[key] = Spans.of(
            text, kept, case.forced or text.conjunctive or short
        )
    return spans


async def _from_a_sample(case: Case, spans: Spans) -> list[Guess]:
    """Without a vocabulary, only what no document holds is worth the searches for a sample."""
    if case.search.query_text.requires_every_word and await case.matches():
        return []
    if not (lacking := await lacking_spans(case, spans)):
        return []
    sample, language = await sample_around(case, spans, lacking), case.language
    foreign = is_foreign(sample.texts, language)
    await case.budget.give_way()
    # A sample says little about frequencies, so the closest spellings are the ones to count.
    promise = {
        guess: min(guess.support.documents, 2) / 5 + bool(guess.support.paired) / 2 - guess.cost
        for guess in Guesser(spans, Lexicon(sample, language)).guesses(lacking)
        if any(guess.start <= each.start and each.end <= guess.end for each in lacking)
        and not (foreign and guess.change in (Change.TYPO, Change.INFLECTION))
    }
    return _shortlist(promise, _FOR_A_SAMPLED_SPAN)


def _from_rules(case: Case, spans: Spans) -> Iterator[Guess]:
    synonyms, tokens = rules(case.settings.synonyms), spans.tokens
    for place in range(len(tokens) if synonyms.forms else 0):
        for run in (tokens[place : place + size] for size in range(synonyms.longest, 0, -1)):
            typed = tuple(token.text for token in run)
            if typed in synonyms.forms and spans.adjoin(run):
                start, end, unknown = run[0].start, run[-1].end, Support(0)
                for form in synonyms.forms[typed]:
                    yield Guess(start, end, " ".join(typed), form, Change.RULE, unknown, unknown)
                break


def _shortlist(merits: dict[Guess, float], most: int) -> list[Guess]:
    """The best few for each span: first every span's best, and then the runners-up."""
    ranked = sorted(merits, key=lambda g: (g.start, g.end, -merits[g], g.text))
    by_span = (list(group)[:most] for _, group in groupby(ranked, lambda g: (g.start, g.end)))
    placed = [(place, guess) for group in by_span for place, guess in enumerate(group)]
    return [guess for _, guess in sorted(placed, key=lambda pair: pair[0])]


def _is_allowed(case: Case, guess: Guess) -> bool:
    forbidden = rules(case.settings.forbidden_replacements).forms
    if guess.text in forbidden.get(tuple(TOKEN.findall(guess.typed)), ()):
        return False
    return not (case.search.query_text.has_syntax and _SYNTAX.search(guess.text))


def _judged(case: Case, guesses: Iterable[Guess], size: int) -> tuple[list[Guess], list[Guess]]:
    """The guesses to search for, likeliest first; and one reading with the doubtful typos too."""
    odds = {guess: guess.log_odds(size, case.language) for guess in guesses}
    ranked = sorted(odds, key=odds.__getitem__, reverse=True)
    sure = [guess for guess in ranked if odds[guess] > SURE]
    likely = [g for g in ranked if odds[g] > WORTH_SUGGESTING and g.change is Change.TYPO]
    return sure, _apart([*sure, *likely])


def _apart(guesses: Iterable[Guess]) -> list[Guess]:
    """Each guess that overlaps no earlier one."""
    kept: list[Guess] = []
    for guess in guesses:
        if not any(other.start < guess.end and guess.start < other.end for other in kept):
            kept.append(guess)
    return kept


def _replaces(case: Case, guess: Guess) -> bool:
    """Whether the text is better said this way. Otherwise the form is only searched for too."""
    if guess.change is Change.RULE and guess.as_typed.documents:
        return tuple(guess.typed.split()) in rules(case.settings.synonyms).replaced
    return guess.change is Change.TYPO or guess.support.documents > guess.as_typed.documents


def _is_equally_right(guess: Guess, best: Sequence[Guess]) -> bool:
    """A word has one meaning, but "2x4" may be in inches or in feet, and synonyms are many."""
    if guess.change is Change.RULE:
        return True
    rivals = (each for each in best if (each.start, each.end) == (guess.start, guess.end))
    return guess.change is not Change.TYPO and any(each.change is guess.change for each in rivals)


def _readings(case: Case, sure: Sequence[Guess], main: Sequence[Guess]) -> tuple[Reading, ...]:
    best = _apart(sure)
    choices = [main, best]
    if case.search.query_text.conjunctive:  # One form too many could cost all of the hits.
        choices.append([guess for guess in best if not guess.as_typed.documents])
    choices += [_apart([guess, *main]) for guess in sure if _is_equally_right(guess, best)]
    readings = (
        Reading(_edited(case, edits), tuple(Form(g.text, g.is_phrase) for g in edits))
        for edits in (sorted(each, key=lambda guess: guess.start) for each in choices if each)
    )
    most = affordable(case, _MOST_READINGS, len(TOKEN.findall(case.search.text)))
    return tuple(dict.fromkeys(readings))[:most]


def _main(case: Case, sure: Sequence[Guess]) -> list[Guess]:
    return [guess for guess in _apart(sure) if _replaces(case, guess)]


def _plan(case: Case, sure: Sequence[Guess]) -> Plan:
    main = _main(case, sure)
    return Plan(_edited(case, main), readings=_readings(case, sure, main))


def _orders(case: Case, sure: Sequence[Guess]) -> list[Sequence[Guess]]:
    """A runner-up goes first if only that gives the whole text any hit in the index."""
    best = _apart(sure)
    others = [guess for guess in sure if guess not in best and guess.change is not Change.RULE]
    if not (others and case.search.query_text.conjunctive):
        return []
    return [sure, *([guess, *sure] for guess in others[:2])]


def _whole_texts(case: Case, orders: Iterable[Sequence[Guess]]) -> list[Json]:
    queries, typed = case.searcher.index_wide.queries, case.search.query_text.typed

    def saying(text: str) -> Json:
        return queries.best_clause(lambda leaf: leaf.saying(leaf.text.replace(typed, text)))

    return [saying(_edited(case, _apart(order))) for order in orders]


def _under_filters(case: Case, guesses: Iterable[Guess]) -> list[Json]:
    """Without filters, the counts have already shown that this caller can see each guess."""
    queries = case.search.queries
    shown = guesses if queries.filters else ()
    return [queries.filtered(holding(case, case.searcher, guess)) for guess in shown]


async def _proposal(
    case: Case, confirmation: Confirmation, sure: Sequence[Guess], likely: Sequence[Guess]
) -> Proposal | None:
    search, orders = case.search, _orders(case, sure)
    hits = await confirmation.counts(_whole_texts(case, orders))
    sure = next((order for order, count in zip(orders, hits, strict=True) if count), sure)
    best, held = _apart(sure), [*sure, *likely]
    if counts := await confirmation.counts(_under_filters(case, held)):
        held = [guess for guess, count in zip(held, counts, strict=True) if count]
    main = _main(case, sure)
    shown = [guess for guess in main if guess in held]
    doubted = [guess for guess in likely if guess in held and guess not in sure]
    suggestion = _edited(case, _apart([*shown, *doubted])) if doubted else None
    # A form that no hit holds still decides how the text is loosened, and what the facets outside
    # a `post_filter` count.
    matters = search.query_text.conjunctive or search.envelope.post_filters
    if not (sure and (matters or any(guess in held for guess in sure))):
        return Proposal("", suggestion=suggestion) if suggestion else None
    named = sorted((guess for guess in best if guess in held), key=lambda guess: guess.start)
    changes = ", ".join(f'"{search.text[g.start : g.end]}" as "{g.text}"' for g in named)
    plan = _plan(case, sure)
    return Proposal(
        f"Read {changes}, which the documents hold." if named else "No hit holds another form.",
        text=plan.text,
        shown=_edited(case, shown),
        readings=plan.readings,
        suggestion=suggestion,
        top_hits=confirmation.top_hits(plan),
    )


def _edited(case: Case, guesses: Iterable[Guess]) -> str:
    text = case.search.text
    return spliced(text, [(g.start, g.end, _cased(text[g.start : g.end], g.text)) for g in guesses])


def _cased(typed: str, form: str) -> str:
    if typed.isupper():
        # In capitals, AND, OR and NOT would become operators.
        return form if {"and", "or", "not"}.intersection(form.split()) else form.upper()
    return form.capitalize() if typed[0].isupper() else form
