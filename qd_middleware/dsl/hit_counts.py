"""How many hits a reply reports. Every inspected search pays for this, so it reads little."""

import re
import zlib
from contextlib import suppress

import msgspec

from qd_middleware.dsl.replies import CallersResult, parsed
from qd_middleware.http.messages import Reply, header

_HEAD_BYTES = 512
_TOTAL = re.compile(rb'\{"took":\d+,[^\[]*?\},"hits":\{"total":(?:\{"value":)?(\d+)[,}]')
"""The engines write the total before any document, so a reply's first bytes usually show it."""


class _Batch(msgspec.Struct):
    responses: list[CallersResult] = []


def hit_count(reply: Reply) -> int | None:
    """The total, or the hits on the page if there is no total. None if neither tells."""
    if found := _TOTAL.match(_head(reply)):
        return int(found[1])
    result = parsed(reply, CallersResult)
    return _count(result) if result else None


def hit_counts(reply: Reply, searches: int) -> list[int | None]:
    """The same for each item of an `_msearch`."""
    batch = parsed(reply, _Batch)
    # `filter_path` can leave items out, and the rest then cannot be told apart.
    if batch is None or len(batch.responses) != searches:
        return [None] * searches
    return [_count(item) for item in batch.responses]


def _count(result: CallersResult) -> int | None:
    return len(result.hits.hits) or None if result.total is None else result.total


def _head(reply: Reply) -> bytes:
    body = reply.stream.opening if reply.stream else reply.body
    if header(reply.headers, "content-encoding"):
        with suppress(zlib.error):
            return zlib.decompressobj(zlib.MAX_WBITS + 32).decompress(body, _HEAD_BYTES)
    return body[:_HEAD_BYTES]
