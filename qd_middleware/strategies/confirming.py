"""The one search that confirms spelling's guesses, in the caller's name.

The vocabulary usually foretells the outcome. So that search also asks what would be asked next,
and a wrong forecast costs only another search.
"""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from qd_middleware.candidates.probe import top_hits_body
from qd_middleware.cluster.searcher import Searcher
from qd_middleware.dsl.plan import Plan
from qd_middleware.dsl.replies import SideResult
from qd_middleware.routing.case import Case
from qd_middleware.strategies.corrections import Change, Guess, Support
from qd_middleware.strategies.widening import affordable
from qd_middleware.text.words import words
from qd_middleware.util.json_types import Json

_MOST_COUNTED, _CLAUSES_EACH = 32, 6
_MOST_BYTES_AHEAD = 16_000
"""Each clause that is asked ahead repeats the request's filters, which may be large."""


class Confirmation:
    def __init__(self, case: Case, guesses: Sequence[Guess]) -> None:
        self._case, self._searcher = case, case.searcher.index_wide
        self.guesses = [*dict.fromkeys(guesses)][: affordable(case, _MOST_COUNTED, _CLAUSES_EACH)]
        self._answers: dict[bytes, int] = {}
        self._foreseen: Plan | None = None
        self._top_hits: SideResult | None = None

    async def counted(self, ahead: Sequence[Json], foreseen: Plan | None) -> list[Guess]:
        """The guesses with the cluster's counts, which know of analyzers, new documents and rights.

        The same search counts the clauses `ahead`, and fetches the top hits under `foreseen`.
        """
        probe = await self._probe(foreseen) if foreseen else None
        if not self._has_room(ahead, probe, foreseen):
            ahead, probe = (), None
        clauses = [*ahead, *(clause for guess in self.guesses for clause in self._clauses(guess))]
        found, self._top_hits = await self._searcher.counts_and_hits(clauses, probe)
        self._answers = dict(zip(map(msgspec.json.encode, ahead), found, strict=False))
        self._foreseen, counts = foreseen, iter(found[len(ahead) :])
        supports = (Support(documents, next(counts)) for documents in counts)
        return [replace(g, as_typed=next(supports), support=next(supports)) for g in self.guesses]

    async def counts(self, clauses: Sequence[Json]) -> list[int]:
        """Over the whole index. It takes no search if they were all asked ahead."""
        keys = [*map(msgspec.json.encode, clauses)]
        if all(key in self._answers for key in keys):
            return [self._answers[key] for key in keys]
        return await self._searcher.counts(clauses)

    def top_hits(self, plan: Plan) -> SideResult | None:
        """None unless this is the plan that was foreseen."""
        seen = self._foreseen
        same = seen and (seen.text, set(seen.readings)) == (plan.text, set(plan.readings))
        return self._top_hits if same else None

    async def _probe(self, plan: Plan) -> Json | None:
        """Loosening asks whether there are hits, and a ranking by the snapshot reads ten."""
        search, loader = self._case.search, self._case.loader
        if search.query_text.conjunctive or (loader.sources.snapshot and not search.unranked):
            return top_hits_body(search.under(plan), await loader.layout())
        return None

    def _has_room(self, ahead: Sequence[Json], probe: Json | None, plan: Plan | None) -> bool:
        texts = len(ahead) + (2 * len(plan.readings) + 1 if plan else 0)
        clauses = _CLAUSES_EACH * len(self.guesses) + texts * len(words(self._case.search.text))
        small = len(msgspec.json.encode([ahead, probe])) <= _MOST_BYTES_AHEAD
        return small and affordable(self._case, clauses) == clauses

    def _clauses(self, guess: Guess) -> list[Json]:
        # A word that the analyzer drops matches everything here, and so is never at fault.
        typed = self._searcher.queries.written(guess.typed, zero_terms_query="all")
        meant = holding(self._case, self._searcher, guess)
        if guess.change not in (Change.TYPO, Change.RULE):
            meant = {"bool": {"must": meant, "must_not": typed}}
        return [typed, self._paired(guess, guess.typed), meant, self._paired(guess, guess.text)]

    def _paired(self, guess: Guess, word: str) -> Json:
        pairs = [(guess.before, word), (word, guess.after)]
        phrases = [f"{first} {second}" for first, second in pairs if first and second]
        if not phrases or word in self._case.language.stop_words:
            return {"match_none": {}}
        near = self._searcher.queries.words
        return {"bool": {"should": [near(phrase, type="phrase", slop=2) for phrase in phrases]}}


def holding(case: Case, searcher: Searcher, guess: Guess) -> Json:
    """Matches the documents that hold a guess in a search field."""
    if guess.change is Change.PARTS:
        return searcher.queries.words(guess.text, search_only=True, operator="and")
    # The analyzer may drop a stop word, and then no document can be said to lack it.
    options = {"zero_terms_query": "all"} if guess.text in case.language.stop_words else {}
    return searcher.queries.written(guess.text, search_only=True, **options)
