"""CSV whose text a spreadsheet shows, and does not run."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from qd_middleware.files import write_atomically


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Give numbers as numbers: only strings are guarded. `read_table` takes the guard off."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_guarded, row) for row in (header, *rows))
    write_atomically(path, text.getvalue().encode(errors="replace"))


def _guarded(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell.lstrip()}"
    return cell
