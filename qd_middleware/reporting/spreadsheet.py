"""Writing CSV in which a spreadsheet cannot take any text for a formula."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from qd_middleware.util.files import write_atomically

Rows = Iterable[Sequence[object]]


def csv_text(header: Sequence[str], rows: Rows) -> str:
    """Only strings are escaped, so pass numbers as numbers. `read_delimited` undoes the escape."""
    return "".join(_lines(header, rows))


def write_csv(path: Path, header: Sequence[str], rows: Rows) -> None:
    write_atomically(path, (line.encode(errors="replace") for line in _lines(header, rows)))


def _lines(header: Sequence[str], rows: Rows) -> Iterator[str]:
    for row in chain([header], rows):
        line = io.StringIO()
        csv.writer(line).writerow(map(_escape_formula, row))
        yield line.getvalue()


def _escape_formula(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell.lstrip()}"
    return cell
