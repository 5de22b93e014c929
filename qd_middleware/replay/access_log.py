"""nginx access logs: the combined format, with or without "$request_body" at the end."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, urlencode

from qd_middleware.replay.entries import (
    NOT_A_SEARCH,
    BadLine,
    LoggedSearch,
    body_search,
    json_object,
)
from qd_middleware.util.json_types import Json

ACCESS_LINE = re.compile(r'\[\d\d/\w{3}/\d{4}:[\d:]{8} [+-]\d{4}\] "([^"]*)" \d{3} ')

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_ESCAPED_BYTE = re.compile(rb"\\x([0-9A-Fa-f]{2})")
# Names that start with "_" are endpoints, so "/docs/_doc/_search" is a document.
_SEARCH_PATH = re.compile(r"(?:/(_all|[^/_][^/]*))?/(_search|_msearch)/?")


def access_searches(place: str, line: str, start: re.Match[str]) -> list[LoggedSearch]:
    # The first two quoted fields are the referrer and the user agent. Others may precede the body.
    quoted = _QUOTED.findall(line, start.end())[2:]
    body = next((field for field in quoted if field.lstrip().startswith(("{", "\\"))), "")
    return http_searches(place, start[1], _unescaped(body))


def is_access_record(record: Json) -> bool:
    """Whether this is a line of an nginx `escape=json` log that keeps nginx's variable names."""
    return "request_uri" in record or " HTTP/" in str(record.get("request"))


def record_searches(place: str, record: Json) -> list[LoggedSearch]:
    request = record.get("request") or f"{record.get('request_method')} {record['request_uri']}"
    return http_searches(place, str(request), str(record.get("request_body") or "").encode())


def http_searches(place: str, request: str, body: bytes) -> list[LoggedSearch]:
    method, _, rest = request.partition(" ")
    path, _, parameters = rest.partition(" ")[0].partition("?")
    if method not in ("GET", "POST") or not (found := _SEARCH_PATH.fullmatch(path)):
        raise BadLine(NOT_A_SEARCH)
    index = unquote(found[1] or "_all")
    if body in (b"", b"-"):
        if not re.search(r"(^|&)(q|source)=", parameters):
            raise BadLine("the search's body was not logged")
        body = b""
    if found[2] == "_search":
        return [body_search(place, body, index, parameters)]
    return list(_batch(place, body, index))


def _batch(place: str, body: bytes, index: str) -> Iterator[LoggedSearch]:
    lines = body.rstrip().split(b"\n")
    if len(lines) % 2 and not lines[0].strip():
        del lines[0]
    if len(lines) % 2:
        raise BadLine("JSON is cut short or broken")
    for head, search in zip(lines[::2], lines[1::2], strict=True):
        options = json_object(head.strip() or {})
        named = options.pop("index", index)
        names = ",".join(map(str, named)) if isinstance(named, list) else str(named)
        parameters = {k: str(v).lower() if isinstance(v, bool) else v for k, v in options.items()}
        yield body_search(place, search, names, urlencode(parameters))


def _unescaped(field: str) -> bytes:
    """Undo nginx's escaping, which is \\xHH by default and JSON's with `escape=json`."""
    with suppress(BadLine):
        return str(json_object(f'{{"body": "{field}"}}')["body"]).encode()
    return _ESCAPED_BYTE.sub(lambda byte: bytes.fromhex(byte[1].decode()), field.encode())
