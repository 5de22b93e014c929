"""`relaxation`: letting a search that finds nothing do without its least important words."""

from collections.abc import Sequence

from msgspec.structs import replace

from qd_middleware.dsl.plan import Relaxation
from qd_middleware.dsl.syntax import spliced
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import Stage
from qd_middleware.strategies.ladder import Ladder, ladder_of
from qd_middleware.text.importance import Token
from qd_middleware.text.words import words

_LIFT = 10
"""A multiple of the best text score, which outlasts the usual boosts for recency or popularity."""


class Relaxing:
    name = "relaxation"
    stage = Stage.MATCHING

    async def propose(self, case: Case) -> Proposal | None:
        text, few = case.search.query_text, case.settings.few_hits
        if not text.conjunctive or (matches := await case.matches()) >= few:
            return None
        # Fewer words would no longer say what is negated, and would then ask for it.
        if case.language.has_negation(text.plain):
            return None
        # Loosening is chosen index-wide, so that a facet returns what it counted. A search that
        # only its filters have emptied stays empty.
        if case.search.queries.filters:
            matches = await case.searcher.side.total(case.searcher.index_wide.queries.text, few)
        if matches >= few or not (ladder := await ladder_of(case)):
            return None
        kept = await ladder.rung(case, beyond_matches=bool(matches))
        return None if kept is None else await _proposal(case, ladder, kept, _LIFT * bool(matches))


async def _proposal(
    case: Case, ladder: Ladder, kept: Sequence[Token], lift: int
) -> Proposal | None:
    """None if the rung has no hit under the caller's filters."""
    search = case.search
    optional = tuple(term.text for term in ladder.optional)
    relaxation = Relaxation(optional, tuple(token.text for token in kept))
    matches = search.under(replace(search.plan, relaxation=relaxation)).queries.matches
    if (best := await case.searcher.before_post_filter.top_score(matches)) is None:
        return None
    required = [ladder.terms[place] for token in kept for place in token.places]
    visible = words(search.shown_text)  # A correction that spelling withheld stays withheld.
    removed = [
        (term.start, term.end, "")
        for term in ladder.terms
        if (term in ladder.optional and term not in required)
        or not set(words(term.text)) <= set(visible)
    ]
    shown = " ".join(spliced(search.text, removed).split())
    dropped = ", ".join(word for word in visible if word not in words(shown))
    note = f"Dropped: {dropped}." if dropped else "Matched each word in any of the fields."
    return Proposal(note, relaxation=replace(relaxation, lift=lift * best), shown=shown)
