"""Reading what a caller passes: texts, bodies, and queries or judgments in lists or tables."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from qd_middleware.cluster.template import Template
from qd_middleware.datasets.qrels import Judgments, add_record
from qd_middleware.datasets.records import TOPIC_ID, identifier, optional
from qd_middleware.datasets.topics import topic_text
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json

Query = str | Mapping[str, Any]
"""A text, or a search body."""
Table = Iterable[Any]
"""A list, a dict, a Series or a DataFrame."""
Location = str | os.PathLike[str]


def wrong(name: str, expected: str, value: object) -> QdError:
    return QdError(f"{name}: expected {expected}, not {type(value).__name__} {value!r:.40}.")


def path_of(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise wrong(name, "a path", value)
    return Path(value)


def names_of(name: str, value: object) -> list[str]:
    """One name, or several."""
    given = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    if not all(isinstance(each, str) for each in given):
        raise wrong(name, "a list of names", value)
    return list(map(str, given))


def text_of(name: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise wrong(name, "some text", value)
    return value.encode(errors="replace").decode()


def body_of(name: str, value: object) -> Json:
    if not isinstance(value, Mapping):
        raise wrong(name, "a search body", value)
    try:
        return msgspec.json.decode(msgspec.json.encode(dict(value)), type=Json)
    except (TypeError, ValueError, RecursionError) as error:
        raise QdError(f"{name}: the body cannot be written as JSON: {error}.") from error


def template_of(value: object) -> Template | None:
    return None if value is None else Template(body_of("template", value))


def queries_of(queries: object) -> dict[str, str]:
    """Each text by its id. The items of a plain list are numbered from 1."""
    found: dict[str, str] = {}
    for number, (key, item) in enumerate(_rows("queries", queries), 1):
        place, text = f"queries, item {number}", item
        if isinstance(item, Mapping):
            record = _record(item)
            text = topic_text(record, None, place)
            if optional(record, TOPIC_ID, place) is not None:
                key = identifier(record, TOPIC_ID, place)
        id, text = str(number if key is None else key), text_of(place, text)
        if found.setdefault(id, text) != text:
            raise QdError(f'{place}: the id "{id}" appears twice, with different texts.')
    return found


def judgments_of(qrels: object) -> Judgments:
    """From records, or from `{topic: {document: grade}}`."""
    judgments = Judgments()
    for number, (topic, item) in enumerate(_rows("qrels", qrels), 1):
        place = f"qrels, item {number}"
        if not isinstance(item, Mapping):
            raise wrong(place, "a dict", item)
        nested = ({"qid": topic, "docid": id, "grade": grade} for id, grade in item.items())
        for record in [item] if topic is None else nested:
            add_record(judgments, _record(record), place)
    if not judgments.qrels:
        raise QdError("qrels: there are no judgments.")
    return judgments


def _rows(name: str, table: Any) -> Iterator[tuple[object, object]]:
    """Each item, with its key if the table has keys."""
    if hasattr(table, "columns") and hasattr(table, "to_dict"):
        table = table.to_dict("records")
    if hasattr(table, "items"):
        return ((key, item) for key, item in table.items())
    if isinstance(table, bytes) or not isinstance(table, Iterable):
        raise wrong(name, "a list, a dict or a DataFrame", table)
    items: Sequence[object] = [table] if isinstance(table, str) else list(table)
    return ((None, item) for item in items)


def _record(item: Mapping[Any, Any]) -> Json:
    """pandas marks an empty cell with NaN."""
    return {str(k): None if isinstance(v, float) and math.isnan(v) else v for k, v in item.items()}
