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
    optional: tuple[str, ...] = ()
    """The terms of the text that a document need not match."""
    required: tuple[str, ...] = ()
    """Words among those that it must still have, each in any of the clause's fields."""
    lift: float = 0.0
    """Added to the score of documents that match the text as it was, to keep them first."""


class Form(msgspec.Struct, frozen=True, array_like=True):
    """Words that a respelling put into the text."""

    text: str
    is_phrase: bool


class Reading(msgspec.Struct, frozen=True, array_like=True):
    """One way of writing the whole text."""

    text: str
    forms: tuple[Form, ...] = ()
    """A document gains a match only through a whole form: the "ft" of "6 ft" is not enough."""


class Plan(msgspec.Struct, frozen=True, omit_defaults=True):
    """The parts compose in this order: the text, what matches, the order."""

    text: str | None = None
    """The corrected text."""
    relaxation: Relaxation | None = None
    pins: tuple[Pin, ...] = ()
    shown: str | None = None
    """The text that the caller is told of: no dropped word, and no word that its hits lack."""
    readings: tuple[Reading, ...] = ()
    """What is searched for besides the text as typed, if that is more than `text` alone."""
    similar: tuple[Pin, ...] = ()
    """Documents that match the text by its meaning, with their scores."""

    @property
    def widens(self) -> bool:
        return self.text is not None or self.relaxation is not None or bool(self.similar)


UNCHANGED = Plan()
