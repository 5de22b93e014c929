"""Running a job on many items, a few at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

AT_ONCE = 4
"""Searches in flight: enough to overlap the cluster's work with ours, and gentle on a live one."""


async def mapped(
    job: Callable[[Item], Awaitable[Result]], items: Iterable[Item], at_once: int = AT_ONCE
) -> list[Result]:
    """The results, in the order of the items. The first error stops the rest, and is raised."""
    waiting, results = enumerate(items), dict[int, Result]()

    async def work() -> None:
        for place, item in waiting:
            results[place] = await job(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(at_once):
                workers.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [results[place] for place in range(len(results))]
