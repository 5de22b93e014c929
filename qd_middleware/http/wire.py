"""One HTTP/1.1 connection, to a node or from a client. llhttp does the parsing.

Targets and headers are kept as Latin-1, which maps each byte to itself: nothing is normalised.
"""

import asyncio
import math
from collections import deque
from time import monotonic
from typing import cast

import httptools
import msgspec

from qd_middleware.http.messages import Headers

MAX_HEAD_BYTES = 256 * 1024
_READ_AHEAD = 256 * 1024  # Reading pauses when this many bytes wait to be taken.

# Hop-by-hop headers describe one connection, so they are not relayed (RFC 9110, section 7.6.1).
_HOP_BY_HOP = frozenset(
    b"connection content-length host keep-alive proxy-authenticate proxy-authorization"
    b" proxy-connection te trailer transfer-encoding upgrade".split()
)


class MalformedHttp(Exception):
    """The peer's bytes are not HTTP."""


class Message(msgspec.Struct, gc=False):
    """A request or a reply, whose body may still be arriving."""

    headers: Headers = ()
    """End-to-end headers, in order."""
    length: int | None = None
    chunked: bool = False
    keep_alive: bool = False
    chunks: list[bytes] = []
    """The part of the body that has arrived and has not been taken."""
    complete: bool = False
    method: str = ""
    target: str = ""
    host: str = ""
    version: str = "1.1"
    status: int = 0


class Connection(asyncio.Protocol):
    """A connection with flow control: a slow reader on either side slows the writer."""

    # Past 30 attributes, CPython gives each instance a dictionary, and every request is slower.
    __slots__ = (
        *("timeout", "arrived", "_loop", "_transport", "_parser", "_failure", "_incoming"),
        *("_fields", "_hop_headers", "_head_bytes", "_buffered", "_reader", "_deadline"),
        *("_timer_due", "_timer", "_writable", "_head", "_chunking", "_ended"),
    )
    _parser: httptools.HttpRequestParser | httptools.HttpResponseParser

    def __init__(self) -> None:
        self.timeout = math.inf
        """Seconds that the peer may stay silent while we wait for it."""
        self._loop = asyncio.get_running_loop()
        self._failure: Exception | None = None
        self.arrived: deque[Message] = deque()
        """The messages whose headers have arrived. While it is empty, await `receive`."""
        self._incoming: Message | None = None
        self._fields: list[tuple[str, str]] = []
        self._hop_headers: dict[bytes, bytes] = {}
        self._head_bytes = self._buffered = 0
        self._reader: asyncio.Future[None] | None = None
        self._deadline = self._timer_due = math.inf
        self._timer: asyncio.TimerHandle | None = None
        self._writable = asyncio.Event()
        self._writable.set()
        self._head = b""
        self._chunking = self._ended = False

    # Reading

    async def buffer_body(self, message: Message, limit: float = math.inf) -> bool:
        """Wait for the whole body. If it exceeds `limit`, return False and keep what arrived."""
        size = counted = 0
        while True:
            size += sum(map(len, message.chunks[counted:]))
            counted = len(message.chunks)
            if message.complete or size > limit:
                return size <= limit
            await self.receive()

    def take(self, message: Message) -> bytes:
        """Remove and return as much of the body as has arrived."""
        data = b"".join(message.chunks)
        message.chunks.clear()
        if not self.arrived:
            if self._buffered > _READ_AHEAD:
                self._resume_reading()
            self._buffered = 0
        return data

    async def pipe(self, message: Message, sink: "Connection | None") -> None:
        """Copy the rest of a body to `sink` after a first `write`. Without a sink, discard it."""
        # The body may have ended since that write, and the sink must still be told.
        while not (sink._ended if sink else message.complete):
            if sink:
                await sink.drain()
            if not message.chunks and not message.complete:
                await self.receive()
            data = self.take(message)
            if sink:
                sink.write(data, message.complete)

    def receive(self) -> asyncio.Future[None]:
        """Return a future that is done when more bytes have been parsed or the connection fails."""
        if self._failure:
            raise self._failure
        if self._buffered > _READ_AHEAD:
            self._resume_reading()
        self._buffered = 0
        self._deadline = deadline = monotonic() + self.timeout
        if deadline < self._timer_due:
            self._set_timer()
        self._reader = reader = self._loop.create_future()
        return reader

    def _resume_reading(self) -> None:
        if not self._transport.is_closing():
            self._transport.resume_reading()

    def _wake(self) -> None:
        if (reader := self._reader) and not reader.done():
            reader.set_result(None)

    # All reads share one timer, reset only when it fires. A timer for each read costs far more.

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_due = self._deadline
        if self._deadline < math.inf:
            self._timer = self._loop.call_later(self._deadline - monotonic(), self._on_timer)

    def _on_timer(self) -> None:
        self._timer_due = math.inf
        if self._reader and not self._reader.done():
            if self._deadline <= monotonic():
                self.fail(self._error_for(TimeoutError()))
            else:
                self._set_timer()

    # Writing

    def begin(self, head: str, headers: Headers, length: int | None, chunked: bool) -> None:
        """Start a message. Its head is held back, to share a packet with the first `write`."""
        if chunked:
            last_lines = "Transfer-Encoding: chunked\r\n\r\n"
        else:
            last_lines = "\r\n" if length is None else f"Content-Length: {length}\r\n\r\n"
        for name, value in headers:
            head += f"\r\n{name}: {value}"
        self._head = f"{head}\r\n{last_lines}".encode("latin-1")
        self._chunking = chunked

    def write(self, data: bytes, last: bool) -> None:
        if self._chunking:
            chunk = b"%x\r\n%b\r\n" % (len(data), data) if data else b""
            data = chunk + b"0\r\n\r\n" if last else chunk
        if not self._transport.is_closing():
            self._transport.write(self._head + data)
        self._head, self._ended = b"", last

    async def write_paced(self, body: bytes) -> None:
        """Write a whole body in pieces, so that the timeout measures a stall and not its length."""
        for at in range(0, len(body), _READ_AHEAD):
            self.write(body[at : at + _READ_AHEAD], last=at + _READ_AHEAD >= len(body))
            await self.drain()

    async def drain(self) -> None:
        if not self._writable.is_set():
            try:
                await asyncio.wait_for(self._writable.wait(), self.timeout)
            except TimeoutError as silence:
                self.fail(self._error_for(silence))
                self.abort()
        if self._transport.is_closing():
            raise self._failure or self._error_for(ConnectionResetError())

    # Ending

    def fail(self, error: Exception) -> None:
        """Make every wait for more bytes raise `error`. What has arrived can still be read."""
        self._failure = self._failure or error
        self._wake()

    def close(self) -> None:
        """Close the connection after the buffered data has been sent, or the peer has stalled."""
        if not self._transport.is_closing() and self._transport.get_write_buffer_size():
            self._loop.call_later(self.timeout, self.abort)
        self._transport.close()

    def abort(self) -> None:
        self._transport.abort()

    def _error_for(self, cause: Exception) -> Exception:
        """Return the error to raise for a low-level failure. Subclasses add their context."""
        return cause

    # Callbacks from the event loop

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._failure:
            return
        size = len(data)
        self._head_bytes += size
        self._buffered += size
        try:
            self._parse(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.fail(self._error_for(MalformedHttp(error)))
        if self._head_bytes > MAX_HEAD_BYTES:
            self.fail(self._error_for(MalformedHttp(f"Headers over {MAX_HEAD_BYTES} bytes")))
        if self._buffered > _READ_AHEAD and not self._transport.is_closing():
            self._transport.pause_reading()
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self.fail(self._error_for(ConnectionResetError()))
        self._writable.set()
        if self._timer:
            self._timer.cancel()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    # Callbacks from the parser

    def _parse(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._incoming:
            return  # A field after the head is a trailer, and must not become a header.
        key = name.lower()
        if key in _HOP_BY_HOP:
            self._hop_headers[key] = value
        else:
            self._fields.append((name.decode("latin-1"), value.decode("latin-1")))

    def _open_message(self) -> Message:
        fields, hop_headers = self._fields, self._hop_headers
        self._fields, self._hop_headers, self._head_bytes = [], {}, 0
        if (named := hop_headers.get(b"connection", b"").lower()) and named != b"keep-alive":
            dropped = set(named.decode("latin-1").replace(",", " ").split())
            fields = [field for field in fields if field[0].lower() not in dropped]
        length = hop_headers.get(b"content-length")
        self._incoming = message = Message(
            tuple(fields),
            None if length is None else int(length),
            b"transfer-encoding" in hop_headers,
            self._parser.should_keep_alive(),
            [],
        )
        self.arrived.append(message)
        return message

    def on_body(self, data: bytes) -> None:
        self._head_bytes = 0
        if self._incoming:
            self._incoming.chunks.append(data)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if (message := self._incoming) is not None:
            message.complete, self._incoming = True, None
