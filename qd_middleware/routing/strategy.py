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
    """Has the last word on the order."""


class Strategy(Protocol):
    """Two members are optional.

    At the first two stages, `prepare(case)` runs while the cluster has the caller's request.
    `offers_senses = True` makes it run whenever a caller sends `X-QD-Senses`.
    """

    @property
    def name(self) -> str: ...

    @property
    def stage(self) -> Stage: ...

    async def propose(self, case: Case) -> Proposal | None:
        """Return None when there is nothing worth doing."""
        ...
