"""Running a job on many items, a few at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

AT_ONCE = 4
"""Searches in flight: enough to overlap the cluster's work with ours, and gentle on a live one."""


async def for_each(
    job: Callable[[Item], Awaitable[None]], items: Iterable[Item], at_once: int
) -> None:
    """Items are taken as they are needed. The first error stops the rest, and is raised."""
    waiting = iter(items)

    async def work() -> None:
        for item in waiting:
            await job(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(at_once):
                workers.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def mapped(
    job: Callable[[Item], Awaitable[Result]], items: Iterable[Item], at_once: int = AT_ONCE
) -> list[Result]:
    """As `for_each`, with the results in the order of the items."""
    results: dict[int, Result] = {}

    async def keep(placed: tuple[int, Item]) -> None:
        place, item = placed
        results[place] = await job(item)

    await for_each(keep, enumerate(items), at_once)
    return [results[place] for place in range(len(results))]
