"""Splitting lines into cells, with tolerance for the quoting found in real CSV and TSV files."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from qd_middleware.util.text_files import MAX_LINE_LENGTH, Lines

_MAX_CSV_ROW_LINES = 1000
_MAX_TSV_ROW_LINES = 20
_OPEN_QUOTE = re.compile(r'"(?:[^"]|"")*+')
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_ESCAPED_FORMULA = ("'=", "'+", "'-", "'@")

csv.field_size_limit(MAX_LINE_LENGTH)


class Row(NamedTuple):
    line: int
    cells: list[str]
    """The cells, stripped of spaces. In a file with a header, they are padded to its width."""


def rows_of(lines: Lines, delimiter: str) -> Iterator[Row]:
    ahead = _Lookahead(lines)
    for number, raw in _tsv_rows(ahead) if delimiter == "\t" else _csv_rows(ahead, delimiter):
        cells = [
            cell[1:] if cell.startswith(_ESCAPED_FORMULA) else cell for cell in map(str.strip, raw)
        ]
        if any(cells) or not raw:
            yield Row(number, cells)


class _Lookahead:
    """Lines that can be read ahead, and put back if they turn out to be rows of their own."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self._pushed_back: deque[tuple[int, str]] = deque()
        self._taken: list[tuple[int, str]] = []

    def __iter__(self) -> Iterator[tuple[int, str]]:
        while line := self._next():
            self._taken.clear()
            yield line

    def read_ahead(self, limit: int) -> Iterator[str]:
        while len(self._taken) < limit and (line := self._next()):
            self._taken.append(line)
            yield line[1]

    def put_back(self) -> None:
        self._pushed_back.extendleft(reversed(self._taken))

    def _next(self) -> tuple[int, str] | None:
        return self._pushed_back.popleft() if self._pushed_back else next(self._lines, None)


def _tsv_rows(lines: _Lookahead) -> Iterator[tuple[int, list[str]]]:
    """Split rows at tabs. Most TSV is unquoted, so a query may open a quote and never close it."""
    width = 0
    for number, line in lines:
        cells = line.split("\t")
        if '"' in line:
            if _OPEN_QUOTE.fullmatch(cells[-1]):
                cells = _continued(line, lines, width)
            all_quoted = (
                len(cells) > 1 and line.startswith('"') and all(map(_QUOTED.fullmatch, cells))
            )
            cells = [_unquoted(cell, all_quoted) for cell in cells]
        width = len(cells) if len(cells) > 1 else width
        yield number, cells


def _continued(line: str, lines: _Lookahead, width: int) -> list[str]:
    """Split a row with an open quote. It spans lines only if it then has the last row's width."""
    text = line
    for more in lines.read_ahead(_MAX_TSV_ROW_LINES):
        text += "\n" + more
        if not _OPEN_QUOTE.fullmatch(text.rpartition("\t")[2]):
            break
    cells = text.split("\t")
    closed = all(_QUOTED.fullmatch(cell) for cell in cells if "\n" in cell)
    if closed and len(cells) > 1 and width in (0, len(cells)):
        return cells
    lines.put_back()
    return line.split("\t")


def _unquoted(cell: str, all_quoted: bool) -> str:
    """Undo CSV quoting. Quotes that a CSV writer would not have added mark a phrase, and stay."""
    quoted = _QUOTED.fullmatch(cell)
    if quoted and (all_quoted or re.search('[",\n]', quoted[1])):
        return quoted[1].replace('""', '"')
    return cell


def _csv_rows(lines: _Lookahead, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Split rows as CSV. A row with broken quoting has no cells; reading resumes a line later."""
    for number, line in lines:
        if '"' not in line:
            yield number, line.split(delimiter)
            continue
        first = line if line.count('"') % 2 else line.rstrip(" ")
        texts = (text + "\n" for text in chain([first], lines.read_ahead(_MAX_CSV_ROW_LINES)))
        reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            yield number, next(reader)
        except csv.Error:
            lines.put_back()
            yield number, []
