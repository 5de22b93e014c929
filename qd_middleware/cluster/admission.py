"""Admission control: rescues yield to other requests, and are shed when they cannot finish."""

import asyncio
import time

from qd_middleware.util.errors import GiveUp
from qd_middleware.util.reasons import Reason

_FEWEST, _MOST = 3, 64
_RECOVERY = 0.1
_TURNS_GIVEN = 3
"""Turns of the event loop: about what a request needs between two of its waits."""
_MOST_SEARCHES = 24


class Admission:
    """A limit on rescues in progress. A missed deadline halves it, and successes raise it."""

    def __init__(self) -> None:
        self._limit = float(_MOST)
        self._running: set[object] = set()
        self._next = asyncio.Lock()

    def admit(self, rescue: object, sheddable: bool = True) -> None:
        """Give the rescue a place until `release`, unless it has one."""
        if rescue not in self._running:
            if sheddable and len(self._running) >= self._limit:
                raise GiveUp(Reason.OVERLOADED)
            self._running.add(rescue)

    async def give_way(self) -> None:
        """Rescues resume one at a time, so a request waits for one step of one rescue at most."""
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


class Budget:
    """What one search may spend on its rescue. With no admission, as offline, it has no limit."""

    def __init__(self, admission: Admission | None) -> None:
        self._admission = admission
        self._sheddable, self._retries = True, 0
        self.is_patient = False
        """Whether it waits out a pause, and tries one failed side request again."""
        self.deadline: float | None = None
        """A time by `time.monotonic`."""
        self.searches = 0

    def start(
        self, seconds: float, *, sheddable: bool = True, patient: bool = False
    ) -> asyncio.Timeout:
        """The deadline, as a context manager. Call `finish` afterwards."""
        self._sheddable, self.is_patient, self._retries = sheddable, patient, int(patient)
        self.deadline = time.monotonic() + seconds if self._admission else None
        return asyncio.timeout(seconds if self._admission else None)

    def count_search(self) -> None:
        if self._admission and self.searches >= _MOST_SEARCHES:
            raise GiveUp(Reason.REQUEST_BUDGET)
        self.searches += 1

    def take_retry(self) -> bool:
        self._retries -= 1
        return self._retries >= 0

    def admit(self) -> None:
        """Take a place among the rescues in progress. Call it before any costly work."""
        if self._admission:
            self._admission.admit(self, self._sheddable)

    async def give_way(self) -> None:
        """Let other requests run. Call it between steps of arithmetic."""
        if self._admission:
            await self._admission.give_way()

    def finish(self, late: bool) -> None:
        if self._admission:
            self._admission.release(self, late)
