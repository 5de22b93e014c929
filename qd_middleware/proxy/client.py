"""A client's connection: its requests in order, and a reply to each."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus

import httptools
import msgspec

from qd_middleware.http.messages import Headers, Reply
from qd_middleware.http.wire import Connection, MalformedHttp, Message

_STATUS_LINES = {code: f"HTTP/1.1 {code} " for code in range(1000)}
_STATUS_LINES |= {status.value: f"HTTP/1.1 {status.value} {status.phrase}" for status in HTTPStatus}
_MASK_NON_ASCII = bytes(range(128)) + b"_" * 128
_LINGER_SECONDS = 5


def error_reply(status: int, kind: str, reason: str) -> Reply:
    """Build one of the proxy's own errors, in the shape that clients expect from Elasticsearch."""
    cause = {"type": kind, "reason": reason}
    body = msgspec.json.encode({"error": {"root_cause": [cause], **cause}, "status": status})
    return Reply(status, (("Content-Type", "application/json; charset=UTF-8"),), body)


class ClientConnection(Connection):
    _parser: httptools.HttpRequestParser

    def __init__(
        self,
        handle: Callable[["ClientConnection", Message], Awaitable[None]],
        clients: set["ClientConnection"],
        timeout: float,
    ) -> None:
        super().__init__()
        self._parser = httptools.HttpRequestParser(self)
        self._handle = handle
        self._clients = clients
        self._request_timeout = timeout
        self._request: Message | None = None
        self._target = self._raw_target = self._without_upgrade = b""
        self.replying = False
        """Whether the reply to the current request has begun, so that no other can be sent."""
        self.closing = False
        """Whether to close the connection after the next reply."""

    @property
    def idle(self) -> bool:
        return not (self._request or self.arrived or self._head_bytes)

    @property
    def secure(self) -> bool:
        return self._transport.get_extra_info("sslcontext") is not None

    def send_interim(self, status: int, headers: Headers = ()) -> None:
        """Send an interim reply, such as 100 Continue."""
        if self._request and self._request.version == "1.1":
            self.begin(_STATUS_LINES[status], headers, None, chunked=False)
            self.write(b"", last=True)

    def begin_reply(self, status: int, headers: Headers, length: int | None) -> None:
        request = self._request or Message()
        bodiless = request.method == "HEAD" or status in (204, 304)
        open_ended = length is None and not bodiless
        if request.version != "1.1":
            request.keep_alive &= not open_ended
            open_ended = False
        if not request.complete or (self.closing and not self.arrived):
            request.keep_alive = False
        if not request.keep_alive:
            headers = (*headers, ("Connection", "close"))
        elif request.version != "1.1":
            headers = (*headers, ("Connection", "keep-alive"))
        self.replying = True
        self.begin(_STATUS_LINES[status], headers, length, chunked=open_ended)

    def send_reply(self, reply: Reply) -> None:
        self.begin_reply(reply.status, reply.headers, len(reply.body))
        self.write(b"" if self._request and self._request.method == "HEAD" else reply.body, True)

    async def _serve(self) -> None:
        try:
            while True:
                self._request, self.replying = None, False
                while not self.arrived:
                    # An idle connection never times out, since a request could be on its way.
                    self.timeout = self._request_timeout if self._head_bytes else math.inf
                    await self.receive()
                self.timeout = self._request_timeout
                self._request = request = self.arrived.popleft()
                await self._handle(self, request)
                if not request.complete:
                    await self._linger(request)
                if not self._writable.is_set():
                    await self.drain()
                if not request.keep_alive or self._transport.is_closing():
                    return
        except (MalformedHttp, TimeoutError) as error:
            if not self.replying:
                self.send_reply(_client_error(error))
        except ConnectionError:
            pass
        finally:
            self.close()

    async def _linger(self, request: Message) -> None:
        """Discard the rest of a body. Closing with it unread could reset and lose the reply."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.pipe(request, None), _LINGER_SECONDS)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._clients.add(self)
        self._task = self._loop.create_task(self._serve())

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._clients.discard(self)
        self._task.cancel()

    def _parse(self, data: bytes) -> None:
        if not (data.isascii() or self._incoming or self._target):
            # curl sends `?q=café` unescaped. The engines accept that and llhttp does not, so the
            # parser is given a masked request line, and the real target is relayed.
            line, end, rest = data.partition(b"\r\n")
            if end and line.count(b" ") == 2:
                self._raw_target = line.split(b" ")[1]
                data = line.translate(_MASK_NON_ASCII) + end + rest
        while data:
            try:
                self._parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                # Java's clients offer an upgrade with ordinary requests, and llhttp then skips the
                # body. Decline by reading the request again without the offer.
                if self._parser.get_method() == b"CONNECT":
                    raise httptools.HttpParserError("CONNECT is not supported") from None
                data = self._without_upgrade + data[upgrade.args[0] :]
                self._parser = httptools.HttpRequestParser(self)

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_headers_complete(self) -> None:
        method, version = self._parser.get_method(), self._parser.get_http_version()
        target, self._target = self._target, b""
        if self._parser.should_upgrade():
            lines = [b"%b %b HTTP/%b" % (method, target, version.encode())]
            lines += [
                b": ".join(item) for item in self._hop_headers.items() if item[0] != b"upgrade"
            ]
            self._without_upgrade = b"\r\n".join([*lines, b"\r\n"])
            return
        host = self._hop_headers.get(b"host", b"").decode("latin-1")
        request = self._open_message()
        request.method, request.version, request.host = method.decode(), version, host
        request.target, self._raw_target = (self._raw_target or target).decode("latin-1"), b""


def _client_error(error: Exception) -> Reply:
    if isinstance(error, TimeoutError):
        return error_reply(408, "qd_client_timeout", "The rest of the request did not arrive.")
    return error_reply(400, "qd_malformed_request", f"The request is not valid HTTP: {error}.")
