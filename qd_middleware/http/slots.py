"""A cap on the connections in use. It costs a request less than `asyncio.Semaphore` does."""

import asyncio
from collections import OrderedDict


class Slots:
    def __init__(self, count: int) -> None:
        self.free = count
        """While it is above zero nobody waits, and a caller takes a slot by lowering it."""
        self._waiting: OrderedDict[asyncio.Future[None], None] = OrderedDict()

    async def take(self) -> None:
        if self.free:
            self.free -= 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting[turn] = None
        try:
            await turn
        except asyncio.CancelledError:
            self._waiting.pop(turn, None)
            if not turn.cancelled():  # Its turn came just before it was cancelled.
                self.release()
            raise

    def release(self) -> None:
        while self._waiting:
            turn, _ = self._waiting.popitem(last=False)
            if not turn.done():
                turn.set_result(None)
                return
        self.free += 1
