"""The little that the pipeline needs from a client's own reply."""

from typing import TypeVar

import msgspec
from propcache.api import cached_property

from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.dsl.bodies import inflated
from qd_middleware.http.messages import Reply

T = TypeVar("T")

_LARGEST_REPLY = 32 << 20
_SCANNED = (2_000, 200_000)  # Bytes. A rare word is most often in the first hit.
_BETWEEN_WORDS = b' "(),.;:!?-/'


class Glance(msgspec.Struct, frozen=True):
    scores: list[float]
    """Of the hits. Empty if they have none."""
    total: int | None
    """A lower bound, past the number of hits that the cluster tracks."""


class _Hit(msgspec.Struct):
    score: float | None = msgspec.field(default=None, name="_score")


class _Total(msgspec.Struct):
    value: int


class _Hits(msgspec.Struct):
    total: _Total | int | None = None
    hits: list[_Hit] = []


class _Shards(msgspec.Struct):
    failed: int = 0


class _Outcome(msgspec.Struct):
    timed_out: bool = False
    shards: _Shards = msgspec.field(default_factory=_Shards, name="_shards")
    error: msgspec.Raw = msgspec.Raw()

    @property
    def whole(self) -> bool:
        return not (self.timed_out or self.shards.failed or self.error)


class _Results(_Outcome):
    hits: _Hits = msgspec.field(default_factory=_Hits)
    count: int | None = None


class _Batch(msgspec.Struct):
    responses: list[_Outcome]


def _parsed(reply: Reply, shape: type[T]) -> T | None:
    # A reply can be invalid JSON: `_source` comes back as it was indexed, comments included.
    try:
        return msgspec.json.decode(inflated(reply.headers, reply.body, _LARGEST_REPLY), type=shape)
    except (Unreadable, msgspec.DecodeError, RecursionError):
        return None


def glance(reply: Reply) -> Glance | None:
    """None unless the reply is a whole, successful answer to a search or a count."""
    body = _parsed(reply, _Results) if reply.status == 200 else None
    if body is None or not body.whole:
        return None
    total = body.hits.total.value if isinstance(body.hits.total, _Total) else body.hits.total
    scores = [hit.score for hit in body.hits.hits if hit.score is not None]
    return Glance(scores, body.count if total is None else total)


class Shown:
    """The words in the hits of a reply that `glance` could read. One not found proves nothing."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._texts: dict[int, bytes] = {}

    def __contains__(self, word: str) -> bool:
        wanted = word.lower().encode(errors="replace")
        for length in _SCANNED:
            text, at = self._text(length), 0
            while 0 < (at := text.find(wanted, at + 1)) < len(text) - len(wanted):
                if text[at - 1] in _BETWEEN_WORDS and text[at + len(wanted)] in _BETWEEN_WORDS:
                    return True
        return False

    @cached_property
    def _body(self) -> bytes:
        return inflated(self._reply.headers, self._reply.body, _LARGEST_REPLY)

    def _text(self, length: int) -> bytes:
        if length not in self._texts:
            sources = self._body[:length].partition(b'"_source"')[2]
            hits = sources.partition(b'"aggregations"')[0].partition(b'"suggest"')[0]
            self._texts[length] = hits.lower()
        return self._texts[length]


def whole(reply: Reply) -> bool:
    """False if the reply shows an error, a failed shard or a time-out."""
    if reply.status != 200:
        return False
    outcome = _parsed(reply, _Outcome)
    return outcome is None or outcome.whole


def failed_items(reply: Reply) -> set[int] | None:
    """The items of an `_msearch` that are not `whole`, from 0. None if the reply does not show."""
    batch = _parsed(reply, _Batch) if reply.status == 200 else None
    if batch is None:
        return None
    return {number for number, outcome in enumerate(batch.responses) if not outcome.whole}
