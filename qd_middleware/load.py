"""Shedding rescues, never requests, when there are more than the machine can finish in time."""

from collections.abc import Iterator
from contextlib import contextmanager

from qd_middleware.errors import GiveUp

_FEWEST, _MOST = 3, 64
_RECOVERY = 0.1


class Admission:
    """A limit on rescues in progress. A missed deadline halves it, and successes raise it."""

    def __init__(self, limited: bool) -> None:
        self._limited = limited
        self._limit = float(_MOST)
        self._running = 0

    @contextmanager
    def admit(self, costly: bool = True) -> Iterator[None]:
        if costly and self._limited and self._running >= self._limit:
            raise GiveUp("overloaded")
        self._running += 1
        try:
            yield
            self._limit = min(_MOST, self._limit + costly * _RECOVERY)
        finally:
            self._running -= 1

    def missed(self) -> None:
        if self._running:  # With nothing else in progress, load was not the cause.
            self._limit = max(_FEWEST, self._limit / 2)
