"""Declining to read a request."""

import msgspec

from qd_middleware.util.reasons import Reason


class Abstention(msgspec.Struct, frozen=True):
    """The request is to be relayed as it is."""

    reason: Reason
    index: str = ""


class Unreadable(Exception):
    """Carries a reason code from deep in a request up to where it becomes an `Abstention`."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason
