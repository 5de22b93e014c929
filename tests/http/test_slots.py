import asyncio

import pytest

from qd_middleware.http.slots import Slots


@pytest.mark.parametrize("cancelled_first", [True, False])
async def test_a_cancelled_wait_passes_its_turn_on(cancelled_first):
    slots = Slots(1)
    await slots.take()
    first, second, third = (asyncio.create_task(slots.take()) for _ in range(3))
    await asyncio.sleep(0)
    steps = [first.cancel, slots.release]
    for step in steps if cancelled_first else reversed(steps):
        step()
    await second
    assert (third.done(), slots.free) == (False, 0)
    slots.release()
    await third
    slots.release()
    assert slots.free == 1
