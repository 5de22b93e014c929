"""Running a job on many items a few at a time, and running jobs in the background."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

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


class Background:
    """Jobs that no caller waits for, up to a limit. A job must handle its own errors."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._tasks: set[asyncio.Task[Any]] = set()

    def start(self, job: Callable[[], Coroutine[Any, Any, Any]]) -> bool:
        """False if the job was dropped, because too many are in progress."""
        if len(self._tasks) >= self._most:
            return False
        self._tasks.add(task := asyncio.create_task(job()))
        task.add_done_callback(self._tasks.discard)
        return True

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks)
