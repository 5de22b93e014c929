"""Lists of queries, one a line, and tables that have a column of them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from qd_middleware.datasets.cells import Row
from qd_middleware.datasets.delimited import DelimitedFile, find_name, parse_number, read_delimited
from qd_middleware.datasets.records import DOCUMENT_ID
from qd_middleware.replay.entries import BadLine, Click, Entry, Skipped, text_search
from qd_middleware.util.errors import QdError
from qd_middleware.util.text_files import Lines

QUERY_NAMES = (
    *("query", "user_query", "query_text", "search_query", "search_term", "search_terms"),
    *("queries", "top_queries", "keyword", "keywords", "question", "search", "term", "q", "text"),
)
_COUNT_NAMES = ("count", "frequency", "freq", "searches", "total_searches", "occurrences")
_CLICK_NAMES = ("clicked", "clicked_id", "clicked_doc", "clicked_doc_id", "click")
_SAMPLE_LINES = 50
_TITLE_LINES = 6  # A spreadsheet's header may be this far down, below a title.
_MAJORITY = 0.8  # The share of the sampled rows that must agree on a layout.
_MAX_COUNT = 10**12


def table_entries(path: Path, lines: Lines, column: str | None) -> Iterator[Entry]:
    """Read a list or a table. `column` is a name in the header, or a position from 1."""
    head = list(islice(lines, _SAMPLE_LINES))
    numbered = int(column) if column and column.isdecimal() else None
    names = (column,) if column and not numbered else QUERY_NAMES

    def table(source: Lines) -> DelimitedFile:
        return read_delimited(path, names, lines=source, ragged=True, lenient=True)

    sample = table(iter(head))
    rows = list(sample.rows)
    if sum(map(bool, sample.header)) > 1:
        position = numbered - 1 if numbered else sample.column(*names)
    elif column and not numbered and not sample.header:
        raise QdError(f'{path}: no column is named "{column}". Check --column.')
    elif sample.header:
        position = None
    elif numbered:
        position = numbered - 1
    else:
        position = _text_column(sample, rows)
        # A first row with no id or count in it is a header, although its names are unknown.
        if position is not None and not any(map(_is_code, rows[0].cells)):
            head = [each for each in head if each[0] != rows[0].line or len(rows[0].cells) < 2]
    if position is None:
        return _list_entries(path, head, lines, names)
    return _row_entries(table(chain(head, lines)), position, len(sample.header) or _width(rows))


def _width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0


def _is_code(cell: str) -> bool:
    """Whether the cell is a number, a time, or an id with a digit in it."""
    return bool(re.fullmatch(r"[\W\d_]*|(?=.*\d)\S+", cell[:200]))


def _text_column(table: DelimitedFile, rows: list[Row]) -> int | None:
    """Find the one column of words in a file with no header. None if each line is one query."""
    width = _width(rows)
    full = [row.cells for row in rows if len(row.cells) == width]
    if width < 2 or (table.delimiter != "\t" and len(full) < _MAJORITY * len(rows)):
        return None
    textual = [
        position
        for position, cells in enumerate(zip(*full, strict=True))
        if sum(map(_is_code, cells)) < _MAJORITY * len(cells)
    ]
    if len(textual) == 1:
        return textual[0]
    if len(textual) == width and table.delimiter != "\t":
        return None  # The commas are part of the queries, as in "paris, france".
    raise QdError(
        f"{table.path}: cannot tell which of {width} columns holds the queries. "
        'Name it "query" in a header row, or give its name or number with --column.'
    )


def _list_entries(
    path: Path, head: list[tuple[int, str]], rest: Lines, names: Sequence[str]
) -> Iterator[Entry]:
    """Take each line as one query, commas and quotes included, but undo a spreadsheet's quoting."""
    spreadsheet = bool({".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes})
    opening = [each for each in head if each[1].strip()][: _TITLE_LINES if spreadsheet else 1]
    header = next((each for each in opening if find_name([each[1]], names) is not None), (0, ""))
    for number, line in chain(head, rest):
        if number <= header[0] or line == header[1] or not line.strip(" \t,;"):
            continue
        if spreadsheet and re.fullmatch(r'"(?:[^"]|"")*+"', line):
            [line] = next(csv.reader([line]))
        try:
            yield text_search(f"{path}:{number}", line)
        except BadLine as bad:
            yield Skipped(f"{path}:{number}", str(bad))


def _row_entries(table: DelimitedFile, position: int, width: int) -> Iterator[Entry]:
    count, click = table.column(*_COUNT_NAMES), table.column(*_CLICK_NAMES)
    index = table.column("index", "_index", "index_name")
    # Judgments, as Quepid exports them, have a row for each document of a query.
    judgments = table.column(*DOCUMENT_ID) is not None and click is None
    previous, so_far = None, 0
    for row in table.rows:
        place = f"{table.path}:{row.line}"
        try:
            if not row.cells:
                raise BadLine("broken quoting")
            if position >= len(row.cells) or any(row.cells[width:]):
                raise BadLine(f"expected {max(width, position + 1)} cells")
            text = row.cells[position]
            if judgments and text == previous:
                continue
            previous = text
            times = 1 if count is None else _count(row.cells[count])
            if count is not None and times == so_far and text.lower().endswith("total"):
                raise BadLine("the table's total")
            so_far += times
            # pandas also saves its row numbers in a column named "index".
            name = None if index is None or row.cells[index].isdecimal() else row.cells[index]
            clicked = None if click is None else row.cells[click]
            yield text_search(place, text, name or None, times, place if clicked else None)
            if clicked:
                yield Click(place, clicked)
        except BadLine as bad:
            yield Skipped(place, str(bad))


def _count(cell: str) -> int:
    """Parse a count. It is a whole number, so a mark before three digits separates thousands."""
    with suppress(QdError):
        count = parse_number(re.sub(r"[\s,.'’](?=\d{3}\b)", "", cell), "")
        if count.is_integer() and 1 <= count <= _MAX_COUNT:
            return int(count)
    raise BadLine("the count is not a whole number above 0")
