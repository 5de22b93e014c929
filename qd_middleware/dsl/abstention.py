"""Declining to read a request."""

import msgspec


class Abstention(msgspec.Struct, frozen=True):
    """The request is to be relayed as it is."""

    reason: str
    """A short fixed code, listed in docs/requests.md. Never text from the request."""
    index: str = ""


class Unreadable(Exception):
    """Carries a reason code from deep in a request up to where it becomes an `Abstention`."""

    def __init__(self, reason: str) -> None:
        self.reason = reason
