"""Reading records with named fields from either JSON or a delimited file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from qd_middleware.datasets.delimited import find_name, read_delimited
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json
from qd_middleware.util.text_files import Lines, json_records, peek

TOPIC_ID = ("query_id", "qid", "topic_id", "_id", "id", "topic", "number", "num")
DOCUMENT_ID = ("corpus_id", "doc_id", "document_id", "docno", "pid")


def texts_by_id(
    path: Path, lines: Lines, ids: Sequence[str], texts: Sequence[str]
) -> Iterator[tuple[str, Json]]:
    """Yield each record and its place. A file with no header has an id and a text in each row."""
    first, lines = peek(lines)
    if first.startswith(("{", "[")):
        yield from json_records(path, lines)
        return
    table = read_delimited(path, ids, texts, lines=lines)
    for row in table.rows:
        place = f"{path}:{row.line}"
        if not table.header and (len(row.cells) < 2 or any(row.cells[2:])):
            raise QdError(
                f"{place}: expected an id, a tab and a text. Or give the file a header row that "
                f'names the columns "id" and "{texts[0]}".'
            )
        yield place, dict(zip(table.header or ("id", texts[0]), row.cells, strict=False))


def optional(record: Json, names: Sequence[str], place: str) -> str | None:
    """The text under the first of `names` that the record has."""
    position = find_name(record, names)
    if position is None:
        return None
    name, value = list(record.items())[position]
    if isinstance(value, dict | list):
        raise QdError(f'{place}: "{name}" must be text or a number.')
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def required(record: Json, names: Sequence[str], place: str) -> str:
    value = optional(record, names, place)
    if value is None:
        raise QdError(f'{place}: no "{names[0]}" among {", ".join(list(record)[:8]) or "nothing"}.')
    return value


def identifier(record: Json, names: Sequence[str], place: str) -> str:
    value = required(record, names, place).strip()
    if not value:
        raise QdError(f"{place}: the id is empty.")
    return value
