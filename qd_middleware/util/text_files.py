"""Text and JSON files, gzipped or not, as numbered lines."""

import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import msgspec

from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json
from qd_middleware.util.spreadsheets import may_be_from_a_spreadsheet, spreadsheet_text

Lines = Iterator[tuple[int, str]]

MAX_LINE_LENGTH = 64_000_000


def read_lines(path: Path, *, lenient: bool = False) -> Lines:
    """Each line with its number and without its ending.

    Bytes that cannot be decoded are refused, unless `lenient`, which reads them as U+FFFD.
    """
    number = 0
    try:
        with _opened(path, lenient) as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH:
                    raise QdError(f"{path}:{number}: longer than {MAX_LINE_LENGTH:,} characters.")
                if number == 1 and "\0" in line:
                    raise UnicodeError
                if not line.isascii():
                    line.encode()
                yield number, line.removesuffix("\n")
    except UnicodeError as error:
        raise QdError(
            f"{path}:{number or 1}: not UTF-8 text. Save it as UTF-8. "
            "If it is gzipped or a workbook, end its name with .gz or .xlsx."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise QdError(f"{path}: not a whole gzip file ({error}).") from error
    except OSError as error:
        raise QdError(f"{path}: {error.strerror}.") from error


def _opened(path: Path, lenient: bool) -> IO[str]:
    if may_be_from_a_spreadsheet(path):
        return io.StringIO(spreadsheet_text(path), newline=None)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    # Bad bytes are escaped here and found line by line, so that the error can name the line.
    errors = "replace" if lenient else "surrogateescape"
    return opener(path, "rt", encoding="utf-8-sig", errors=errors)


def peek(lines: Lines) -> tuple[str, Lines]:
    """The first line that is not blank, stripped, and the lines from that one on."""
    for number, line in lines:
        if line.strip():
            return line.strip(), chain([(number, line)], lines)
    return "", lines


def joined(lines: Lines) -> str:
    """Join the lines, padding the start so that each keeps its line number."""
    numbered = list(lines)
    skipped = numbered[0][0] - 1 if numbered else 0
    return "\n" * skipped + "\n".join(line for _, line in numbered)


def parse_json(text: str, place: str) -> object:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise QdError(f"{place}: not valid JSON ({error}).") from error


def json_records(path: Path, lines: Lines) -> Iterator[tuple[str, Json]]:
    """Yield the place and value of each object in JSON Lines, a JSON array or a single object."""
    first, lines = peek(lines)
    if first.startswith("{") and _is_json(first):
        values: Iterator[tuple[str, object]] = (
            (f"{path}:{number}", parse_json(line, f"{path}:{number}"))
            for number, line in lines
            if line.strip()
        )
    else:
        document = parse_json(joined(lines), str(path))
        items = document if isinstance(document, list) else [document]
        values = ((f"{path}: item {number}", item) for number, item in enumerate(items, 1))
    for place, value in values:
        if not isinstance(value, dict):
            raise QdError(f"{place}: expected a JSON object.")
        yield place, value


def _is_json(text: str) -> bool:
    try:
        parse_json(text, "")
    except QdError:
        return False
    return True
