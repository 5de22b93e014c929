"""The one interface behind every strategy."""

import enum
from typing import Protocol

from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal

MODES = ("auto", "observe", "off", "always")


class Stage(enum.IntEnum):
    """Strategies run in this order, and each sees what the earlier ones did."""

    TEXT = 1
    """Respells the text."""
    MATCHING = 2
    """Loosens what a document must match."""
    WORDS = 3
    """Reorders the pool by the words in it."""
    MEANING = 4
    """Reorders the pool by embeddings."""
    FINAL = 5
    """Has the last word on the order of the pool."""
    ESCALATION = 6
    """Gives a second opinion on the least confident searches, under a deadline of its own."""


class SnapshotUse(enum.Enum):
    """What a reordering strategy does on a search whose hits the index's snapshot holds."""

    NONE = enum.auto()
    """It reads the pool's text as ever, so the pool must be fetched."""
    RANKS = enum.auto()
    STANDS_ASIDE = enum.auto()
    """Unless it is forced."""


class Strategy(Protocol):
    """Some members are optional.

    At the first two stages, `prepare(case)` runs while the cluster has the caller's request.
    `offers_senses = True` makes it run only on an ambiguous query, or for `X-QD-Senses`.
    `is_set_up(case)` says whether the index's settings turn it on.
    `uses_feedback = True` keeps it from an ambiguous query.
    `with_snapshot` is a `SnapshotUse`, by default `NONE`.
    """

    @property
    def name(self) -> str: ...

    @property
    def stage(self) -> Stage: ...

    async def propose(self, case: Case) -> Proposal | None:
        """Return None when there is nothing worth doing."""
        ...
