"""Limits on the bodies that a worker holds in memory. What does not fit is streamed."""

from contextvars import ContextVar
from dataclasses import dataclass

from qd_middleware.http.messages import Stream

SMALL_BODY = 256 * 1024
"""Bytes that any message may hold without asking for room."""
LARGEST_HELD = 16 * 2**20


@dataclass
class Room:
    """Bytes that all of a worker's requests share."""

    free: int


class Hold:
    """What one request has borrowed: room, and the connections of replies that did not fit."""

    __slots__ = ("_room", "_taken", "closed", "may_grow", "streams")

    def __init__(self, room: Room) -> None:
        self._room = room
        self._taken = 0
        self.may_grow = True
        self.closed = False
        self.streams: list[Stream] = []

    def take(self, size: int) -> bool:
        if not self.may_grow or size > self._room.free:
            return False
        self._room.free -= size
        self._taken += size
        return True

    def close(self) -> None:
        self.closed = True
        self._room.free += self._taken
        self._taken = 0
        while self.streams:
            self.streams.pop().close()


current_hold: ContextVar[Hold | None] = ContextVar("current_hold", default=None)
"""Set while the proxy inspects a request. Without one, replies are read whole at any size."""


def hold_only_small_replies() -> None:
    """Say that the current request cannot be rescued, so a large reply need not be read."""
    if hold := current_hold.get():
        hold.may_grow = False
