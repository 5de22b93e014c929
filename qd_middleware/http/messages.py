"""HTTP messages as the pipeline sees them: buffered, and otherwise as they were sent."""

from typing import Protocol

import msgspec

Headers = tuple[tuple[str, str], ...]


def header(headers: Headers, name: str) -> str | None:
    """Return the first value of a header. Give `name` in lower case."""
    for key, value in headers:
        if key.lower() == name:
            return value
    return None


class Request(msgspec.Struct, frozen=True):
    method: str
    target: str
    """Path and query string, still percent-encoded."""
    headers: Headers = ()
    """End-to-end headers. The transport sets `Host`, `Content-Length` and the framing."""
    body: bytes = b""
    """Still compressed, if `Content-Encoding` says so."""


class Stream(Protocol):
    """A body that is too large to hold, and waits on its connection."""

    @property
    def opening(self) -> bytes:
        """The part that has arrived."""
        ...

    def close(self) -> None: ...


class Reply(msgspec.Struct, frozen=True):
    status: int
    headers: Headers = ()
    body: bytes = b""
    """Still compressed, if `Content-Encoding` says so. Empty if there is a `stream`."""
    stream: Stream | None = None
    """Only the proxy meets one. See `holding`."""


class Transport(Protocol):
    async def send(self, request: Request) -> Reply:
        """Send once and return any status. Raises `ClusterUnreachable` if there is no reply."""
        ...
