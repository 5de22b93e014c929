"""A client's connection: its requests in order, and a reply to each."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from time import monotonic

import httptools
import msgspec

from qd_middleware.config.proxy import ProxySettings
from qd_middleware.http.messages import Headers, Reply
from qd_middleware.http.wire import Connection, MalformedHttp, Message

_STATUS_LINES = {code: f"HTTP/1.1 {code} " for code in range(1000)}
_STATUS_LINES |= {status.value: f"HTTP/1.1 {status.value} {status.phrase}" for status in HTTPStatus}
_UP_TO_THE_VERSION = re.compile(rb"[\r\n]*+([A-Z-]++ )([!-~\x80-\xff]++) ")
_UNFINISHED_LINE = re.compile(rb"[\r\n]*+([A-Z-]++( [!-~\x80-\xff]*+)?)?")
_BLANK_LINE = b"\r\n\r\n"
_LINGER_SECONDS = 5


def error_reply(status: int, kind: str, reason: str) -> Reply:
    """Build one of the proxy's own errors, in the shape that clients expect from Elasticsearch."""
    cause = {"type": kind, "reason": reason}
    body = msgspec.json.encode({"error": {"root_cause": [cause], **cause}, "status": status})
    return Reply(status, (("Content-Type", "application/json; charset=UTF-8"),), body)


OVERLOADED = error_reply(503, "qd_overloaded", "The proxy is at its limit of connections.")


class ClientConnection(Connection):
    _parser: httptools.HttpRequestParser

    def __init__(
        self,
        handle: Callable[["ClientConnection", Message], Awaitable[None]],
        clients: set["ClientConnection"],
        settings: ProxySettings,
    ) -> None:
        super().__init__()
        self._parser = httptools.HttpRequestParser(self)
        self._handle = handle
        self._clients = clients
        self._settings = settings
        self.timeout = settings.client_seconds
        self._last_used = monotonic()
        self._request: Message | None = None
        self._target = self._unfinished_line = self._without_upgrade = b""
        self._body_left = 0
        self.replying = False
        """Whether the reply to the current request has begun, so that no other can be sent."""
        self.closing = False
        """Whether to close the connection after the next reply."""

    @property
    def idle(self) -> bool:
        return not (self._request or self.arrived or self._target or self._unfinished_line)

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
        settings = self._settings
        try:
            while True:
                self._request, self.replying, self._last_used = None, False, monotonic()
                while not self.arrived:
                    begun = self._target or self._unfinished_line
                    self.timeout = settings.client_seconds if begun else settings.idle_seconds
                    await self.receive()
                self.timeout = settings.client_seconds
                self._request = request = self.arrived.popleft()
                await self._handle(self, request)
                if not request.complete:
                    await self._linger(request)
                if not self._writable.is_set():
                    await self.drain()
                if not request.keep_alive or self._transport.is_closing():
                    return
        except (MalformedHttp, TimeoutError) as error:
            # A client would take a 408 on an idle connection for the reply to its next request.
            if not (self.replying or (self.idle and isinstance(error, TimeoutError))):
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
        self._task = self._loop.create_task(self._serve())
        if len(self._clients) >= self._settings.max_clients and not self._evict_another():
            self.send_reply(OVERLOADED)
            self.close()
        else:
            self._clients.add(self)

    def _evict_another(self) -> bool:
        """Close the connection that has gone longest without a whole request head."""
        waiting = (each for each in self._clients if not (each._request or each.arrived))
        if oldest := min(waiting, key=lambda each: each._last_used, default=None):
            self._clients.discard(oldest)
            oldest.close()
        return oldest is not None

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._clients.discard(self)
        self._task.cancel()

    def _parse(self, data: bytes) -> None:
        """Feed llhttp one message at a time, with "/" in place of each target.

        The engines accept targets that it refuses, such as curl's unescaped `?q=café`.
        """
        if self._unfinished_line:
            data, self._unfinished_line = self._unfinished_line + data, b""
        at, size = 0, len(data)
        while at < size:
            if left := self._body_left:
                piece = data[at : at + left]
                self._body_left, at = left - len(piece), at + left
            elif self._incoming or self._target:
                end = _next_possible_end(data, at)
                piece, at = data[at:end], end
            elif line := _UP_TO_THE_VERSION.match(data, at):
                method, self._target = line.groups()
                start = line.end()
                at = size if (found := data.find(_BLANK_LINE, start)) < 0 else found + 4
                piece = b"%b/ %b" % (method, data[start:at])
            elif _UNFINISHED_LINE.fullmatch(data, at):
                self._unfinished_line = data[at:].lstrip(b"\r\n")
                return
            else:
                raise httptools.HttpParserError("Invalid request line")
            try:
                self._parser.feed_data(piece)
            except httptools.HttpParserUpgrade:
                self._decline_upgrade()

    def _decline_upgrade(self) -> None:
        """Java's clients offer an upgrade with ordinary requests, and llhttp then skips the body.

        So the head is read again without the offer.
        """
        if self._parser.get_method() == b"CONNECT":
            raise httptools.HttpParserError("CONNECT is not supported")
        self._parser = httptools.HttpRequestParser(self)
        self._parser.feed_data(self._without_upgrade)

    def on_headers_complete(self) -> None:
        method, version = self._parser.get_method(), self._parser.get_http_version()
        if self._parser.should_upgrade():
            lines = [b"%b / HTTP/%b" % (method, version.encode())]
            lines += [
                b": ".join(item) for item in self._hop_headers.items() if item[0] != b"upgrade"
            ]
            self._without_upgrade = b"\r\n".join([*lines, b"\r\n"])
            return
        host = self._hop_headers.get(b"host", b"").decode("latin-1")
        request = self._open_message()
        request.method, request.version, request.host = method.decode(), version, host
        request.target, self._target = self._target.decode("latin-1"), b""
        self._body_left = request.length or 0


def _next_possible_end(data: bytes, at: int) -> int:
    """A head or a chunked body ends at a blank line, which may have begun in the last packet."""
    if at < len(_BLANK_LINE) - 1:
        return at + 1
    found = data.find(_BLANK_LINE, at - len(_BLANK_LINE) + 1)
    return len(data) if found < 0 else found + len(_BLANK_LINE)


def _client_error(error: Exception) -> Reply:
    if isinstance(error, TimeoutError):
        return error_reply(408, "qd_client_timeout", "The rest of the request did not arrive.")
    return error_reply(400, "qd_malformed_request", f"The request is not valid HTTP: {error}.")
