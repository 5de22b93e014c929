"""A titled table of text, which both the terminal and a page can show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    labels: int = 1
    """How many leading columns hold words. The rest hold figures, aligned right."""


def printable(text: str) -> str:
    """Replace control characters, which a terminal would act on, with spaces."""
    return _CONTROL.sub(" ", text)


def figure(value: float | None, form: str = ".4f", missing: str = "") -> str:
    return missing if value is None else format(value, form)


def tone(cell: str) -> str:
    """Return "up" or "down" for a signed number other than zero, and "" for any other cell."""
    if not re.fullmatch(r"[-+][0-9.,]*[1-9][0-9.,]*%?", cell):
        return ""
    return "up" if cell[0] == "+" else "down"


def print_tables(*tables: Table) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        # Output to a file or pipe may be wide, and a long line is better than a wrapped number.
        console.width = 200
    colours = {"up": "green", "down": "red", "": ""}
    for table in tables:
        shown = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for column, name in enumerate(table.header):
            words = column < table.labels
            shown.add_column(_text(name), justify="left" if words else "right", overflow="fold")
        for row in table.rows:
            shown.add_row(*(_text(cell, colours[tone(cell)]) for cell in row))
        console.print(_text(table.title, "bold"), shown)
        if table.note:
            console.print(_text(table.note, "dim"))
        console.print()


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
