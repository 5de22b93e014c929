"""Logs with a JSON object a line: the query log, UBI, the decision log, and plain queries."""

from collections.abc import Sequence
from contextlib import suppress

from qd_middleware.datasets.delimited import find_name
from qd_middleware.replay import access_log, slowlog
from qd_middleware.replay.counts import find_count, parse_count
from qd_middleware.replay.entries import (
    NOT_A_SEARCH,
    BadLine,
    Click,
    Entry,
    LoggedSearch,
    body_search,
    text_search,
)
from qd_middleware.util.json_types import Json

_QUERY_LOG = "elasticsearch.querylog."


def record_entries(
    place: str, record: Json, names: Sequence[str]
) -> Sequence[Entry | slowlog.SlowLogLine]:
    """Read one record. In a record of no known format, the query's text is under one of `names`."""
    if isinstance(record.get("_source"), dict):  # A hit exported from an index, as in UBI.
        record = record["_source"]
    if "qd_log" in record:
        return [_decision_log_search(place, record)]
    if slowlog.is_json_line(record):
        return [slowlog.parse_json(place, record)]
    if any(name.startswith(_QUERY_LOG) for name in record):
        return [_query_log_search(place, record)]
    if "action_name" in record:
        return _clicks(record)
    if "user_query" in record:
        return [_ubi_query(place, record)]
    if access_log.is_access_record(record):
        return access_log.record_searches(place, record)
    if isinstance(record.get("query"), dict):
        return [body_search(place, record, None)]
    if (position := find_name(record, names)) is None:
        raise BadLine(NOT_A_SEARCH)
    values, counted = list(record.values()), find_count(record)
    count = 1 if counted is None else parse_count(str(values[counted]))
    return [text_search(place, values[position], _text(record.get("index")), count)]


def _decision_log_search(place: str, record: Json) -> LoggedSearch:
    if record["qd_log"] != 1:
        raise BadLine("written by a newer version of qd")
    index, parameters = _text(record.get("index")), _text(record.get("params")) or ""
    if record.get("body") or "q=" in parameters:
        return body_search(place, record.get("body"), index, parameters)
    return text_search(place, record.get("text"), index)


def _query_log_search(place: str, record: Json) -> LoggedSearch:
    if record.get(_QUERY_LOG + "type", "dsl") != "dsl":
        raise BadLine("not the Query DSL")
    if not (source := record.get(_QUERY_LOG + "query")):
        raise BadLine("the search's body was not logged")
    indices = record.get(_QUERY_LOG + "indices")
    index = ",".join(map(str, indices)) if isinstance(indices, list) else _text(indices)
    return body_search(place, source, index)


def _ubi_query(place: str, record: Json) -> LoggedSearch:
    id = _text(record.get("query_id"))
    # UBI's `query` may hold the search body, the text or nothing, as the application chose.
    with suppress(BadLine):
        search = body_search(place, record.get("query"), None, id=id)
        if search.body and "query" in search.body:
            return search
    return text_search(place, record["user_query"], id=id)


def _clicks(record: Json) -> list[Click]:
    if "click" not in str(record["action_name"]).lower():
        return []
    match record:
        case {
            "query_id": str() | int() as search,
            "event_attributes": {"object": {"object_id": str() | int() as document}},
        }:
            return [Click(str(search), str(document))]
    raise BadLine("a click without a query_id or an object_id")


def _text(value: object) -> str | None:
    return str(value) if isinstance(value, str | int) and value != "" else None
