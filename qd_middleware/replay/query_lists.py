"""Lists of queries, one a line, and tables that have a column of them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from qd_middleware.datasets.cells import Row
from qd_middleware.datasets.delimited import DelimitedFile, find_name, read_delimited
from qd_middleware.datasets.records import DOCUMENT_ID
from qd_middleware.replay.counts import find_count, parse_count
from qd_middleware.replay.entries import BadLine, Click, Entry, Skipped, text_search
from qd_middleware.util.errors import QdError
from qd_middleware.util.progress import note
from qd_middleware.util.spreadsheets import WORKBOOKS
from qd_middleware.util.text_files import Lines

QUERY_NAMES = (
    *("query", "user_query", "query_text", "search_query", "search_term", "search_terms"),
    *("queries", "top_queries", "keyword", "keywords", "question", "search", "term", "q", "text"),
)
_CLICK_NAMES = ("clicked", "clicked_id", "clicked_doc", "clicked_doc_id", "click")
_SAMPLE_LINES = 50
_TITLE_LINES = 6  # A spreadsheet's header may be this far down, below a title.
_MAJORITY = 0.8  # The share of the sampled rows that must agree on a layout.
_COUNTED_LINE = re.compile(r"( *)(\d+) (.*)")


def table_entries(path: Path, lines: Lines, column: str | None) -> Iterator[Entry]:
    """Read a list or a table. `column` is a name in the header, or a position from 1."""
    head = list(islice(lines, _SAMPLE_LINES))
    if not column and _is_from_uniq(path, head):
        return _counted_entries(path, chain(head, lines))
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
        labels = _label_rows(rows)
        position = _text_column(sample, rows := rows[labels:])
        if position is not None and labels:
            head = [each for each in head if each[0] >= rows[0].line]
    if position is None:
        return _list_entries(path, head, lines, names)
    if find_count(sample.header) is None:
        _note_unused_numbers(sample, rows, position)
    return _row_entries(table(chain(head, lines)), position, len(sample.header) or _width(rows))


def _is_from_uniq(path: Path, head: list[tuple[int, str]]) -> bool:
    """Whether the lines are those of `uniq -c`, which pads its counts on the left."""
    found = [_COUNTED_LINE.fullmatch(line) for _, line in head if line.strip()]
    counted = [each for each in found if each]
    if not counted or len(counted) < len(found):
        return False
    if any(each[1] for each in counted):
        return True
    if len(counted) > 2:
        raise QdError(
            f"{path}: every line starts with a number. If those are counts, put a tab after each "
            'and add the header "count<TAB>query". If not, add the header "query".'
        )
    return False


def _counted_entries(path: Path, lines: Lines) -> Iterator[Entry]:
    for number, line in lines:
        try:
            if found := _COUNTED_LINE.fullmatch(line):
                yield text_search(f"{path}:{number}", found[3], count=parse_count(found[2]))
            elif line.strip():
                raise BadLine("no count before the query")
        except BadLine as bad:
            yield Skipped(f"{path}:{number}", str(bad))


def _label_rows(rows: list[Row]) -> int:
    """Opening rows with no id or count in them are headers, although their names are unknown."""
    coded = [any(cell and _is_code(cell) for cell in row.cells) for row in rows]
    first = coded.index(True) if any(coded[: _TITLE_LINES + 1]) else 0
    is_table = any(len(row.cells) > 1 for row in rows[:first]) and 2 * first <= len(rows)
    return first if is_table and sum(coded) >= _MAJORITY * (len(rows) - first) else 0


def _note_unused_numbers(table: DelimitedFile, rows: list[Row], position: int) -> None:
    """A column of whole numbers may be counts under an unknown name, unless it only rises."""
    if table.column(*DOCUMENT_ID, *_CLICK_NAMES) is not None:
        return
    full = [row.cells for row in rows if len(row.cells) == _width(rows)]
    for column, cells in enumerate(zip(*full, strict=True)):
        with suppress(BadLine):
            numbers = [parse_count(cell) for cell in cells]
            if column != position and numbers != sorted(numbers):
                note(
                    f"{table.path}: each row counts as one search. If column {column + 1} holds "
                    'counts, name it "count" in a header row.'
                )
                return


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
    spreadsheet = bool({".csv", ".tsv", *WORKBOOKS} & {suffix.lower() for suffix in path.suffixes})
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
    count, click = find_count(table.header), table.column(*_CLICK_NAMES)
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
            times = 1 if count is None else parse_count(row.cells[count])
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
