"""Rescues under load: they wait for other requests, and are shed when they cannot finish."""

import asyncio

from qd_middleware.util.errors import GiveUp

_FEWEST, _MOST = 3, 64
_RECOVERY = 0.1
_TURNS_GIVEN = 3  # Of the event loop: about what a request needs between two of its waits.


class Admission:
    """A limit on rescues in progress. A missed deadline halves it, and successes raise it."""

    def __init__(self) -> None:
        self._limit = float(_MOST)
        self._running: set[object] = set()
        self._next = asyncio.Lock()

    def admit(self, rescue: object) -> None:
        """Give it a place until `release`, unless it has one."""
        if rescue not in self._running:
            if len(self._running) >= self._limit:
                raise GiveUp("overloaded")
            self._running.add(rescue)

    async def give_way(self) -> None:
        """Rescues go on one at a time, so a request waits for one spell of work and not for all."""
        async with self._next:
            for _ in range(_TURNS_GIVEN):
                await asyncio.sleep(0)

    def release(self, rescue: object, late: bool) -> None:
        admitted = rescue in self._running
        self._running.discard(rescue)
        if late and self._running:  # With nothing else in progress, load was not the cause.
            self._limit = max(_FEWEST, self._limit / 2)
        elif admitted and not late:
            self._limit = min(_MOST, self._limit + _RECOVERY)
