"""One distinct search of a log, and what became of it."""

from collections.abc import Sequence

import msgspec

from qd_middleware.routing.decision import Decision
from qd_middleware.util.json_types import Json

TOP = 10


class DistinctSearch(msgspec.Struct, frozen=True):
    """The parts of a search that decide whether two logged searches are the same."""

    index: str
    text: str | None
    body: Json | None
    parameters: str


class Page(msgspec.Struct, frozen=True, array_like=True):
    total: int = 0
    ids: Sequence[str] = ()


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    error: str | None = None
    """Why the cluster gave no result."""
    before: Page = Page()
    after: Page = Page()
    decision: Decision = Decision()
    took_before: int = 0
    """The cluster's `took` for the original search, in milliseconds."""
    took_after: int = 0
    """The sum of `took` over all the searches that the pipeline sent."""

    @property
    def movement(self) -> float:
        """One minus the top tens' average overlap: 0 for the same order, 1 for no shared hit."""
        before, after = self.before.ids[:TOP], self.after.ids[:TOP]
        if before == after:
            return 0.0
        depths = range(1, max(len(before), len(after)) + 1)
        overlaps = [len(set(before[:depth]) & set(after[:depth])) / depth for depth in depths]
        return 1 - sum(overlaps) / len(overlaps)

    @property
    def new_in_top_ten(self) -> int:
        return len(set(self.after.ids[:TOP]) - set(self.before.ids[:TOP]))


class ReplayedSearch(msgspec.Struct, frozen=True):
    search: DistinctSearch
    place: str
    """The file and line where the search was first logged."""
    lines: int
    """How many lines logged it."""
    count: int
    """How often it was searched for. This equals `lines`, unless a table gave counts."""
    outcome: Outcome

    @property
    def text(self) -> str:
        return self.outcome.decision.text or self.search.text or ""
