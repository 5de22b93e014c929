"""What a rescue changes in a search. Plain data, so that later pages can follow it."""

import msgspec

PLACED = 20
"""The ranks that follow a new order exactly. Each pin costs the cluster a clause."""


class Pin(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The score that the text gives one document, in place of the cluster's own."""

    index: str | None
    """None if the id is enough to name the document."""
    id: str
    score: float


class Relaxation(msgspec.Struct, frozen=True):
    minimum: int
    """How many of the text's words a document must still match."""
    lift: float
    """Added to the score of documents that match the text as it was, to keep them first."""
    kept: tuple[str, ...] = ()
    """Words that a document must still match."""


class Plan(msgspec.Struct, frozen=True, omit_defaults=True):
    """The parts compose in this order: the text, what matches, the order."""

    text: str | None = None
    """The corrected text."""
    relaxation: Relaxation | None = None
    pins: tuple[Pin, ...] = ()

    @property
    def widens(self) -> bool:
        return self.text is not None or self.relaxation is not None


UNCHANGED = Plan()
