"""Reading the cluster's replies to searches, counts and batches."""

from typing import Generic, TypeVar

import msgspec
from msgspec import field

from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.dsl.bodies import inflated
from qd_middleware.http.messages import Reply
from qd_middleware.util.json_types import Json

T = TypeVar("T")
Source = TypeVar("Source")

BUSY = (429, 503)
LARGEST_REPLY = 16 << 20


class _Parts(msgspec.Struct):
    """The shards or the clusters that a search reached."""

    total: int = 0
    failed: int = 0
    skipped: int = 0
    partial: int = 0


class Status(msgspec.Struct):
    timed_out: bool = False
    shards: _Parts = field(name="_shards", default_factory=_Parts)
    clusters: _Parts = field(name="_clusters", default_factory=_Parts)
    error: msgspec.Raw = msgspec.Raw()
    status: int = 200
    """Only the items of a batch have their own."""

    @property
    def complete(self) -> bool:
        """False if some of the data was not searched. A skipped shard only has no match."""
        missing = self.shards.failed + self.clusters.failed
        missing += self.clusters.skipped + self.clusters.partial
        return self.status == 200 and not (missing or self.timed_out or self.error)


class Hit(msgspec.Struct, Generic[Source]):
    index: str = field(name="_index", default="")
    id: str = field(name="_id", default="")
    score: float | None = field(name="_score", default=None)
    source: Source = field(name="_source", default_factory=dict)  # type: ignore[assignment]


class _Total(msgspec.Struct):
    value: int = 0


class Hits(msgspec.Struct, Generic[Source]):
    total: _Total | int | None = None
    hits: list[Hit[Source]] = []


class Result(Status, Generic[Source]):
    hits: Hits[Source] = field(default_factory=Hits)
    count: int | None = None

    @property
    def total(self) -> int | None:
        """Past the number of hits that the cluster tracks, this is a lower bound."""
        total = self.hits.total
        return total.value if isinstance(total, _Total) else self.count if total is None else total


class SideResult(Result[Json]):
    aggregations: Json = {}


class CallersResult(Result[msgspec.Raw]):
    """A caller's documents and aggregations can be large, so they are left undecoded."""


class _Batch(msgspec.Struct):
    responses: list[Status] = []


def parsed(reply: Reply, shape: type[T]) -> T | None:
    """None unless the reply is a success and valid JSON, which a `_source` with comments is not."""
    if reply.status != 200:
        return None
    try:
        return msgspec.json.decode(inflated(reply.headers, reply.body, LARGEST_REPLY), type=shape)
    except (Unreadable, ValueError, RecursionError):
        return None


def is_complete(reply: Reply) -> bool:
    """False if the reply shows an error, a time-out, or a shard or cluster that is missing."""
    status = parsed(_before_the_hits(reply) if reply.stream else reply, Status)
    return status.complete if status else reply.status == 200


def _before_the_hits(reply: Reply) -> Reply:
    """A reply that is too large to hold gives its status first, unless it is compressed."""
    opening = reply.stream.opening if reply.stream else b""
    return Reply(reply.status, reply.headers, opening.partition(b',"hits":')[0] + b"}")


def item_statuses(reply: Reply) -> list[Status] | None:
    """Those of an `_msearch`. With `filter_path`, items that have nothing to show are missing."""
    batch = parsed(reply, _Batch)
    return batch.responses if batch else None
