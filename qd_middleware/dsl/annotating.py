"""Adding a key to a reply's JSON without changing any of its other bytes."""

import gzip
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import msgspec
from msgspec.structs import replace

from qd_middleware.dsl.bodies import encode
from qd_middleware.dsl.target import parse_target
from qd_middleware.http.messages import Reply, Request, header

_STATUS = re.compile(rb',?\s*"status"\s*:\s*\d+(?=\s*}$)')
_BODY_HEADERS = ("content-encoding", "content-length")


class _Batch(msgspec.Struct):
    responses: list[msgspec.Raw] = []


def annotated(body: bytes, annotation: object) -> bytes:
    """A JSON object with `qd` as its last key."""
    end = len(body[: body.rindex(b"}")].rstrip())
    comma = b"" if body[:end].strip() == b"{" else b","
    return b'%b%b"qd":%b%b' % (body[:end], comma, encode(annotation), body[end:])


def batch_items(body: bytes) -> list[bytes]:
    """None are found if a `_source` with comments makes the body invalid JSON."""
    try:
        return [bytes(item) for item in msgspec.json.decode(body, type=_Batch).responses]
    except (ValueError, RecursionError):
        return []


def with_items(body: bytes, items: Sequence[bytes], replacements: Sequence[bytes]) -> bytes:
    parts, at = [], body.index(b"[") if items else 0
    parts.append(body[:at])
    for item, replacement in zip(items, replacements, strict=True):
        start = body.index(item, at)
        parts += [body[at:start], replacement]
        at = start + len(item)
    return b"".join([*parts, body[at:]])


def showing_every_item(batch: Request) -> Request:
    """`filter_path` leaves out an item with nothing to show, unless it asks for the status."""
    target = parse_target(batch.method, batch.target)
    written = target.parameters().get("filter_path", "") if target else ""
    paths = [path.strip() for path in written.split(",") if path.strip()[:1] not in ("", "-")]
    if not paths or any(
        fnmatchcase(p, path) for path in paths for p in ("responses", "responses.status")
    ):
        return batch
    # Of a repeated parameter, the last wins.
    last = batch.target.rpartition("filter_path=")[2].partition("&")[0]
    return replace(batch, target=f"{batch.target}&filter_path={last},responses.status")


def without_status(item: bytes) -> bytes:
    return _STATUS.sub(b"", item)


def carrying(reply: Reply, body: bytes) -> Reply:
    """The reply with another body, compressed if it was in gzip."""
    headers = tuple(pair for pair in reply.headers if pair[0].lower() not in _BODY_HEADERS)
    if (header(reply.headers, "content-encoding") or "").lower() == "gzip":
        return Reply(reply.status, (*headers, ("Content-Encoding", "gzip")), gzip.compress(body, 1))
    return Reply(reply.status, headers, body)
