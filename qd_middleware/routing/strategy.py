"""The one interface behind every strategy."""

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from qd_middleware.dsl.plan import Relaxation
from qd_middleware.routing.decision import Sense

if TYPE_CHECKING:
    from qd_middleware.routing.case import Case


class Stage(enum.IntEnum):
    """Strategies run in this order, and each sees what the earlier ones did."""

    TEXT = 1
    MATCHING = 2
    WORDS = 3
    """Reorders the pool by the words in it."""
    MEANING = 4
    """Reorders the pool by embeddings."""
    FINAL = 5
    """Has the last word on the order."""


@dataclass(frozen=True)
class Proposal:
    note: str
    """One sentence for `qd explain`: what was done, and why."""
    text: str | None = None
    relaxation: Relaxation | None = None
    ranking: NDArray[np.float64] | None = None
    """A new score for each document of `case.pool()`, on any scale. Higher is better."""
    senses: tuple[Sense, ...] = ()


class Strategy(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def stage(self) -> Stage: ...

    async def propose(self, case: "Case") -> Proposal | None:
        """Return None when there is nothing worth doing."""
        ...
