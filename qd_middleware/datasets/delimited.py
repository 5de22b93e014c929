"""Reading CSV and TSV files, as programs and spreadsheets save them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from qd_middleware.datasets.cells import Row, rows_of
from qd_middleware.util.errors import QdError
from qd_middleware.util.text_files import Lines, read_lines

_DELIMITERS = "\t,;|"
_SAMPLE_LINES = 50
_NUMBER = re.compile(r"\d[\d,. ]*")


@dataclass(frozen=True)
class DelimitedFile:
    path: Path
    header: list[str]
    """The column names, or an empty list if the file has no header."""
    rows: Iterator[Row]
    """The rows, read lazily. Empty rows and repeats of the header are left out."""
    delimiter: str

    def column(self, *names: str) -> int | None:
        """Find the column with the first of these names, ignoring case, spaces and punctuation."""
        return find_name(self.header, names)

    def number(self, row: Row, column: int) -> float:
        return parse_number(row.cells[column], f"{self.path}:{row.line}")


def read_delimited(
    path: Path,
    *wanted: Sequence[str],
    lines: Lines | None = None,
    ragged: bool = False,
    lenient: bool = False,
    lone_cells: bool = False,
) -> DelimitedFile:
    """Find the delimiter and the header, below any title.

    Each of `wanted` lists the names that one column may have, and the header is the first row to
    name them all. With nothing wanted, it is the first full row. A row that is wider than the
    header, or is a lone cell, is refused unless `ragged`. So is broken quoting, unless `lenient`,
    which gives a row with no cells and goes on from the next line. With `lone_cells`, a row may
    stop after its first cell.
    """
    lines = read_lines(path) if lines is None else lines
    lines = (each for each in lines if not re.fullmatch(r"sep=.", each[1]))
    head = list(islice(lines, _SAMPLE_LINES))
    samples = {
        each: [row for row in rows_of(iter(head), each) if row.cells] for each in _DELIMITERS
    }
    ranked = sorted(
        _DELIMITERS, key=lambda each: _delimiter_score(samples[each], each), reverse=True
    )
    found = ((each, row) for each in ranked if (row := _header(samples[each], wanted)))
    delimiter, header = next(found, (ranked[0], Row(0, [])))
    split = rows_of(chain(head, lines), delimiter)
    rows = _data_rows(path, header, split, ragged, lenient, lone_cells)
    return DelimitedFile(path, header.cells, rows, delimiter)


def find_name(names: Iterable[str], wanted: Sequence[str]) -> int | None:
    """The position among `names` of the first of `wanted` that is there."""
    plain = [_normalised(name) for name in names]
    return next((plain.index(name) for name in map(_normalised, wanted) if name in plain), None)


def parse_number(text: str, place: str) -> float:
    """Parse a finite number. A comma is a decimal point, unless it could separate thousands."""
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise QdError(f'{place}: "{text}" is ambiguous. Write it without a comma.')
    try:
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise QdError(f'{place}: expected a number, found "{text[:40]}".')
    return value


@lru_cache(maxsize=1024)
def _normalised(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _delimiter_score(rows: list[Row], delimiter: str) -> float:
    """Score a delimiter by the rows it splits to one width. Tabs, rare in prose, count double."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if not widths:
        return 0
    [(width, count)] = widths.most_common(1)
    # Ties go to the wider rows, since decimal commas also split the rows of a semicolon file.
    return count * (2 if delimiter == "\t" else 1) - 1 / width


def _header(rows: list[Row], wanted: Sequence[Sequence[str]]) -> Row | None:
    filled = [sum(map(bool, row.cells)) for row in rows]
    for position, row in enumerate(rows):
        if wanted:
            # A single matching name could be data, such as a search for the word "query".
            clear = len(wanted) > 1 or filled[position] > max(filled[:position], default=0)
            clear = clear or (filled[position] > 1 and _ends_the_labels(rows, position))
            found = clear and all(find_name(row.cells, names) is not None for names in wanted)
        else:
            # The corner above a column of row names is often empty.
            found = filled[position] + (not row.cells[0]) >= max(filled)
        if found:
            return row
    return None


def _ends_the_labels(rows: list[Row], position: int) -> bool:
    """Whether no cell down to this row is a number, while some cell below it is."""
    has_number = [any(_NUMBER.fullmatch(cell) for cell in row.cells) for row in rows]
    return not any(has_number[: position + 1]) and any(has_number[position + 1 : position + 4])


def _data_rows(
    path: Path, header: Row, rows: Iterator[Row], ragged: bool, lenient: bool, lone_cells: bool
) -> Iterator[Row]:
    width = len(header.cells)
    for row in rows:
        if row.line <= header.line or (width and row.cells == header.cells):
            continue
        if not row.cells and not lenient:
            raise QdError(
                f"{path}:{row.line}: a quote is not closed. Double a quote inside a cell."
            )
        # A lone cell that holds another separator is a whole row, written another way.
        lone = len(row.cells) == 1 < width and (
            not lone_cells or re.search("[\t;|]|,\\S", row.cells[0])
        )
        if width and not ragged and (any(row.cells[width:]) or lone):
            raise QdError(
                f"{path}:{row.line}: expected {width} cells, found {len(row.cells)}. "
                "Put quotes around a cell that holds the separator."
            )
        if row.cells:
            row.cells.extend([""] * (width - len(row.cells)))
        yield row
