"""Bodies as JSON, read only when writing them again would change nothing that the engine sees."""

import re
import zlib
from typing import Any

import msgspec

from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.http.messages import Headers, header
from qd_middleware.util.json_types import Json
from qd_middleware.util.reasons import Reason

LARGEST_BODY = 1 << 20
"""Bytes, after inflation."""
DEEPEST_NESTING = 64
"""Objects and arrays, one inside another."""
MOST_CONTAINERS = 4_000
"""Objects and arrays in one search. Reading more would hold up other callers."""

_JSON_TYPE = re.compile(
    r"application/(?:vnd\.(?:elasticsearch|opensearch)\+)?(?:json|x-ndjson)\s*(?:;.*)?", re.I
)
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")

encode = msgspec.json.Encoder().encode


def _as_spelled(number: str) -> float | msgspec.Raw:
    # On a keyword field, 1.10 and 1.1 are different terms.
    value, spelling = float(number), number.encode()
    return value if encode(value) == spelling else msgspec.Raw(spelling)


_decode = msgspec.json.Decoder(float_hook=_as_spelled).decode


def require_json(media_type: str | None) -> None:
    if media_type is None or not _JSON_TYPE.fullmatch(media_type):
        raise Unreadable(Reason.NOT_JSON)


def inflated(headers: Headers, body: bytes, limit: int = LARGEST_BODY) -> bytes:
    """The body without its `Content-Encoding`, in bounded memory."""
    encoding = (header(headers, "content-encoding") or "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise Unreadable(Reason.NOT_JSON)
    if encoding != "identity" and body:
        inflater = zlib.decompressobj(zlib.MAX_WBITS + (16 if encoding == "gzip" else 0))
        try:
            body = inflater.decompress(body, limit + 1)
        except zlib.error:
            raise Unreadable(Reason.MALFORMED) from None
        if len(body) <= limit and (not inflater.eof or inflater.unused_data):
            raise Unreadable(Reason.MALFORMED)
    if len(body) > limit:
        raise Unreadable(Reason.BODY_TOO_LARGE)
    return body


def parse_object(body: bytes) -> Json:
    containers = body.count(b"{") + body.count(b"[")
    if containers > MOST_CONTAINERS:
        raise Unreadable(Reason.TOO_MANY_CLAUSES)
    try:
        parsed = _decode(body)
    except RecursionError:
        raise Unreadable(Reason.TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Unreadable(Reason.MALFORMED) from None
    if not isinstance(parsed, dict):
        raise Unreadable(Reason.MALFORMED)
    if containers > DEEPEST_NESTING and _too_deep(parsed):
        raise Unreadable(Reason.TOO_DEEP)
    # The engines refuse a repeated key; the decoder drops it, and its colon goes with it.
    if encode(parsed).count(b":") != body.count(b":") + len(_ESCAPED_COLON.findall(body)):
        raise Unreadable(Reason.DUPLICATE_KEYS)
    return parsed


def _too_deep(root: Json) -> bool:
    level: list[Any] = [root]
    for _ in range(DEEPEST_NESTING):
        values = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for group in values for value in group if isinstance(value, dict | list)]
        if not level:
            return False
    return True


def encoded_size(value: Any, known: dict[int, int] | None = None) -> int:
    """About `len(encode(value))`, at the cost of reading a part that is repeated only once."""
    known = {} if known is None else known
    if (size := known.get(id(value))) is None:
        if isinstance(value, dict):
            size = 2 + sum(len(key) + 4 + encoded_size(each, known) for key, each in value.items())
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            size = 2 + sum(1 + encoded_size(each, known) for each in value)
        else:
            size = len(encode(value))
        known[id(value)] = size
    return size


def listed(value: Any) -> list[Any]:
    """The query language takes one item wherever it takes a list."""
    return value if isinstance(value, list) else [value]
