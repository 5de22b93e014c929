"""Progress displays for slow work. They write to standard error, apart from the results."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def working(label: str) -> Iterator[None]:
    """Show a spinner on a terminal, or print the label once anywhere else."""
    console = Console(stderr=True)
    if console.is_terminal:
        with console.status(Text(label)):
            yield
    else:
        console.print(Text(label))
        yield


@contextmanager
def counting(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a progress bar, or periodic lines in a log. Yields a function that advances it."""
    console = Console(stderr=True)
    name = TextColumn("{task.description}", markup=False)
    columns = (name, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task(label, total=total)
    last_line = time.monotonic()

    def advance(count: int) -> None:
        nonlocal last_line
        bar.advance(task, count)
        if bar.disable and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            of_total = f" of {total:,}" if total else ""
            console.print(Text(f"{label}: {bar.tasks[0].completed:,.0f}{of_total}"))

    with bar:
        yield advance


@contextmanager
def resumable() -> Iterator[None]:
    """On Ctrl-C, say that the work so far is kept."""
    try:
        yield
    except KeyboardInterrupt:
        Console(stderr=True).print("Interrupted. Run it again to resume.")
        raise


def note(message: str) -> None:
    """Tell the user how an input was taken, where another reading was possible."""
    print(f"qd: {message}", file=sys.stderr)
