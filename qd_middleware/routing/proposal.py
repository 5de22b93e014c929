"""What a strategy would like to change."""

from dataclasses import dataclass

from qd_middleware.dsl.plan import Pin, Reading, Relaxation
from qd_middleware.dsl.replies import SideResult
from qd_middleware.predictors.evidence import Floats
from qd_middleware.rerank.signals import Signals
from qd_middleware.routing.decision import Sense
from qd_middleware.util.json_types import Json


@dataclass(frozen=True)
class Proposal:
    note: str
    """One sentence for `qd explain`: what was done, and why."""
    text: str | None = None
    relaxation: Relaxation | None = None
    ranking: Floats | None = None
    """A new score for each document of `case.pool()`. Higher is better."""
    senses: tuple[Sense, ...] = ()
    shown: str | None = None
    """What `X-QD-Query` says, if that is not `text`."""
    similar: tuple[Pin, ...] = ()
    """Documents that are to match the text, though they lack its words."""
    second_query: Json | None = None
    """At the stage `ESCALATION`, a search body whose hits are blended in."""
    signals: Signals | None = None
    """Given when `ranking` is the ranking model's score of these. Such a score replaces the
    model's earlier one, and what other strategies changed is kept on top of it."""
    readings: tuple[Reading, ...] = ()
    """The ways of writing the text to search for, if that is more than `text` alone."""
    suggestion: str | None = None
    """A text that the user may have meant, and that is not searched for."""
    top_hits: SideResult | None = None
    """The top ten of the search under this proposal, if the strategy has already fetched them."""

    @property
    def widens(self) -> bool:
        return self.text is not None or self.relaxation is not None or bool(self.similar)
