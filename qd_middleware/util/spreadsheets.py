"""Files as Excel saves them: workbooks, and text in UTF-16 or Windows-1252."""

import csv
import io
from pathlib import Path

from qd_middleware.util.errors import QdError
from qd_middleware.util.progress import note

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_TEXT = (".csv", ".tsv", ".txt")
_LARGEST_TEXT = 32 * 2**20  # Larger files come from programs, and are streamed as UTF-8.


def may_be_from_a_spreadsheet(path: Path) -> bool:
    suffix = path.suffix.lower()
    small_text = suffix in _TEXT and path.is_file() and path.stat().st_size <= _LARGEST_TEXT
    return small_text or suffix in WORKBOOKS


def spreadsheet_text(path: Path) -> str:
    """The file's text. A workbook's first sheet is given as CSV."""
    if path.suffix.lower() in WORKBOOKS:
        return _first_sheet(path)
    from ftfy import guess_bytes

    text, encoding = guess_bytes(path.read_bytes())
    if not (encoding.startswith("utf") or "\0" in text):
        note(f"{path} is not UTF-8, so it is read as {encoding.removeprefix('sloppy-')}.")
    return text.removeprefix("\ufeff")


def _first_sheet(path: Path) -> str:
    from python_calamine import CalamineError, load_workbook

    try:
        with path.open("rb") as file, load_workbook(file) as workbook:
            rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            if len(names := workbook.sheet_names) > 1:
                note(f'{path} has {len(names)} sheets. Only the first, "{names[0]}", is read.')
    except CalamineError as error:
        raise QdError(f"{path}: not a readable workbook ({error}). Save it as CSV.") from error
    text = io.StringIO()
    # A workbook stores every number as a float, and an id must not gain a ".0".
    csv.writer(text).writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
