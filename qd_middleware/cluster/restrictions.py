"""What an index does not allow a search to ask for. A caller can learn it only by being refused."""

import re
from collections.abc import Awaitable, Callable
from typing import Self

import msgspec
from msgspec.structs import replace

from qd_middleware.http.messages import Reply, Transport
from qd_middleware.http.offline import checked, search_request
from qd_middleware.util.json_types import Json

_WINDOW = re.compile(rb"Result window is too large[^\[]*\[(\d+)\]")
# The first is the engine's complaint, and the second a search pipeline's that renames a field.
_NO_FILTER = re.compile(rb"_source is disabled|Document with id .{1,512} is missing field")
_DEFAULT_SIZE = 10


class Restrictions(msgspec.Struct, frozen=True):
    window: int | None = None
    """The index's `max_result_window`, once a search has gone past it."""
    filters_source: bool = True
    """False if `_source` comes whole or not at all."""

    def obeyed(self, body: Json) -> Json:
        """The nearest search that the index allows."""
        if self.window is not None and body.get("size", _DEFAULT_SIZE) > self.window:
            body = body | {"size": self.window}
        if not self.filters_source:
            body = {key: value for key, value in body.items() if key != "_source"}
        return body

    def learning(self, reply: bytes) -> Self:
        """These, and one that a reply names. A refusal by only some of the shards counts too."""
        hits = reply.find(b'"hits":')
        complaints = reply if hits < 0 else reply[:hits]
        if (named := _WINDOW.search(complaints)) and (
            self.window is None or int(named[1]) < self.window
        ):
            return replace(self, window=int(named[1]))
        return replace(self, filters_source=False) if _NO_FILTER.search(complaints) else self

    async def search(
        self, send: Callable[[Json], Awaitable[Reply]], body: Json
    ) -> tuple[Reply, Self]:
        """Send a search, and ask for less for as long as its refusal names something new."""
        reply = await send(self.obeyed(body))
        learned = self.learning(reply.body)
        return (reply, self) if learned == self else await learned.search(send, body)


async def search_as_allowed(
    transport: Transport, index: str, body: Json
) -> tuple[Json, Restrictions]:
    """For the offline commands. Raises `QdError` if the search is refused for another cause."""
    reply, learned = await Restrictions().search(
        lambda allowed: transport.send(search_request(index, allowed)), body
    )
    return checked(reply), learned
