"""Running a job on many items, a few at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

AT_ONCE = 4
"""How many searches to keep in flight: enough to overlap work, few enough for a live cluster."""


async def for_each(
    job: Callable[[Item], Awaitable[None]], items: Iterable[Item], concurrency: int
) -> None:
    """Run `job` on each item, reading them lazily. The first error stops the rest and is raised."""
    pending = iter(items)

    async def work() -> None:
        for item in pending:
            await job(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(concurrency):
                workers.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def mapped(
    job: Callable[[Item], Awaitable[Result]], items: Iterable[Item], concurrency: int = AT_ONCE
) -> list[Result]:
    """Run `job` as `for_each` does, and return the results in the order of the items."""
    results: dict[int, Result] = {}

    async def store(numbered: tuple[int, Item]) -> None:
        position, item = numbered
        results[position] = await job(item)

    await for_each(store, enumerate(items), concurrency)
    return [results[position] for position in range(len(results))]
