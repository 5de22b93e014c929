"""Connections to the cluster's nodes.

A write is sent once, to one node. A read is sent a second time only if a pooled connection closed
before any of its reply came. There are no cookies, redirects or default headers.
"""

import asyncio
import logging
import os
import re
import ssl
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import httptools
from msgspec.structs import astuple

from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.holding import LARGEST_HELD, SMALL_BODY, Hold, current_hold
from qd_middleware.http.messages import Headers, Reply, Request
from qd_middleware.http.nodes import Node, read_nodes
from qd_middleware.http.resending import is_repeatable
from qd_middleware.http.salvage import Salvage
from qd_middleware.http.slots import Slots
from qd_middleware.http.wire import Connection, MalformedHttp, Message
from qd_middleware.util.errors import ClusterTimeout, ClusterUnreachable, QdError

log = logging.getLogger(__name__)

# Load balancers often drop an idle connection silently after 60 s, so ours expire sooner.
_IDLE_SECONDS = 30
_MAX_BACKOFF_SECONDS = 30
_ONE_WRITE = 8192  # A node cannot refuse a body this small before it has been sent.
_UNSENDABLE = re.compile(r"[^\t\x20-\x7e\x80-\xff]")

SendInterim = Callable[[int, Headers], None]


class NoConnectionFree(ClusterUnreachable):
    """Every connection that a worker may open stayed busy, so the request was not sent."""


@dataclass(eq=False)
class _Pool:
    """One node's idle connections, and its health."""

    node: Node
    slots: Slots
    """One is taken for each connection in use, on any node."""
    most_idle: int
    idle: list["NodeConnection"] = field(default_factory=list)
    backoff: float = 0
    """Seconds for which the node is avoided after its latest failure; zero while it is healthy."""
    avoid_until: float = 0

    def reuse(self) -> "NodeConnection | None":
        while self.idle:
            connection = self.idle.pop()
            if connection.is_reusable():
                return connection
            connection.abort()
        return None

    def close_idle(self) -> None:
        while self.idle:
            self.idle.pop().abort()

    def note_failure(self, error: Exception) -> None:
        if not self.backoff:
            log.info("%s", error)
        self.backoff = min(2 * self.backoff or 1, _MAX_BACKOFF_SECONDS)
        self.avoid_until = time.monotonic() + self.backoff

    def note_success(self) -> None:
        log.info("%s answers again.", self.node.url)
        self.backoff = self.avoid_until = 0


class NodeConnection(Connection):
    _parser: httptools.HttpResponseParser

    def __init__(self, pool: _Pool) -> None:
        super().__init__()
        self._parser = httptools.HttpResponseParser(self)
        self._pool = pool
        self._reply: Message | None = None
        self._send_interim: SendInterim | None = None
        self._sent_head = False
        self._idle_since = 0.0
        self._salvage: Salvage | None = None

    def begin_request(self, request: Message, send_interim: SendInterim | None = None) -> None:
        """Start a request. Its `Host` is the node's name, unless the request sets one.

        Interim replies, such as 100 Continue, go to `send_interim` and not to `arrived`.
        """
        node, self._send_interim = self._pool.node, send_interim
        if self._sent_head:
            # The old parser still awaits the body that the reply to HEAD announced.
            self._parser = httptools.HttpResponseParser(self)
        self._sent_head, self._reply = request.method == "HEAD", None
        if request.chunked or (request.length or 0) > (_ONE_WRITE if request.complete else 0):
            self._begin_salvage()
        prefix = node.prefix + "/" if node.prefix and request.target[:1] != "/" else node.prefix
        host = request.host or node.authority
        head = f"{request.method} {prefix}{request.target} HTTP/1.1\r\nHost: {host}"
        self.begin(head, request.headers, request.length, request.chunked)

    def release(self) -> None:
        """Return the connection to its pool, or close it if a reply is due, to cancel a search."""
        reply, pool, self._send_interim = self._reply, self._pool, None
        pool.slots.release()
        if self._salvage:
            self._end_salvage()
        if reply:
            if pool.backoff:
                pool.note_success()
        elif self.was_stale:
            pool.close_idle()  # Whatever closed this one has probably closed the others.
        elif isinstance(self._failure, ClusterUnreachable):
            pool.note_failure(self._failure)
        finished = self._ended and reply and reply.complete and reply.keep_alive
        if finished and len(pool.idle) < pool.most_idle:
            self._idle_since = time.monotonic()
            pool.idle.append(self)
        else:
            self.abort()

    @property
    def was_stale(self) -> bool:
        """Whether it came from the pool, and closed without a byte of the reply."""
        closed = self._failure is not None and not isinstance(self._failure, ClusterTimeout)
        return closed and bool(self._idle_since) and not (self._reply or self._head_bytes)

    def is_reusable(self) -> bool:
        stray_bytes = self.arrived or self._head_bytes
        closed = self._failure or self._transport.is_closing()
        return not (stray_bytes or closed) and time.monotonic() - self._idle_since < _IDLE_SECONDS

    def on_headers_complete(self) -> None:
        reply = self._open_message()
        reply.status = self._parser.get_status_code()
        if reply.status < 200:
            self.arrived.pop()
            if self._send_interim and not self._reply:
                self._send_interim(reply.status, reply.headers)
            return
        self._reply = reply
        if self._sent_head:
            # Some Elasticsearch 8 releases follow a chunked reply to HEAD with a stray chunk.
            reply.keep_alive &= not reply.chunked
            self.on_message_complete()

    def eof_received(self) -> None:
        if self._incoming and self._incoming.length is None and not self._incoming.chunked:
            self.on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._salvage:
            for data in self._salvage.unread():
                self.data_received(data)
            self._end_salvage()
        super().connection_lost(exc)

    def _begin_salvage(self) -> None:
        if not self._transport.is_closing():
            with suppress(OSError):
                self._salvage = Salvage(self._transport)

    def _end_salvage(self) -> None:
        if salvage := self._salvage:
            self._salvage = None
            salvage.close()

    def _error_for(self, cause: Exception) -> Exception:
        url = self._pool.node.url
        if isinstance(cause, TimeoutError):
            return ClusterTimeout(f"{url} was silent for {self.timeout:g} s.")
        if isinstance(cause, MalformedHttp):
            return ClusterUnreachable(f"{url} does not speak HTTP ({cause}). Check the port.")
        wanted = "a client certificate" if self._pool.node.tls else "https"
        hint = "" if self._idle_since else f" Does it expect {wanted}?"
        return ClusterUnreachable(f"{url} closed the connection before its reply was whole.{hint}")


@dataclass(eq=False)
class ReplyStream:
    """The `Stream` of a reply from a node."""

    connection: NodeConnection
    message: Message
    _closed: bool = False

    @property
    def opening(self) -> bytes:
        return b"".join(self.message.chunks[:2])

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.connection.take(self.message)
            self.connection.release()


class Upstream:
    """A `Transport` over pooled connections. Use it as an async context manager."""

    def __init__(self, settings: UpstreamSettings) -> None:
        self._settings = settings
        self._slots = Slots(settings.max_connections)
        nodes = read_nodes(settings)
        most_idle = max(1, settings.max_connections // len(nodes))
        self._pools = deque(_Pool(node, self._slots, most_idle) for node in nodes)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for pool in self._pools:
            pool.close_idle()
        await asyncio.sleep(0)  # Sockets close on the loop's next turn.

    async def send(self, request: Request) -> Reply:
        method, target, headers, body = astuple(request)
        if " " in target or _UNSENDABLE.search(method + target + "".join(map("".join, headers))):
            raise QdError("A request's URL or header holds a character that HTTP cannot carry.")
        length = None if method in ("GET", "HEAD") and not body else len(body)
        message = Message(headers, length, complete=True, method=method, target=target)
        connection = await self.exchange(message, body, self._settings.timeout_seconds)
        reply, stream, hold = connection.arrived.popleft(), None, None
        try:
            if reply.complete or await _read_body(connection, reply, hold := current_hold.get()):
                return Reply(reply.status, reply.headers, connection.take(reply))
            assert hold
            hold.streams.append(stream := ReplyStream(connection, reply))
            return Reply(reply.status, reply.headers, stream=stream)
        finally:
            if not stream:
                connection.release()
            # A task may outlive the request that started it, and nothing would close its hold.
            if hold and hold.closed:
                hold.close()

    async def exchange(
        self,
        request: Message,
        body: bytes,
        timeout: float,
        send_interim: SendInterim | None = None,
    ) -> NodeConnection:
        """Send a whole request, and await the head of its reply. The caller must `release`."""
        fresh = False
        while True:
            connection = (None if fresh else self._idle_connection()) or await self.connect(fresh)
            connection.timeout = timeout
            try:
                connection.begin_request(request, send_interim)
                connection.write(body, last=True)
                while not connection.arrived:
                    await connection.receive()
                return connection
            except BaseException as error:
                fresh = connection.was_stale and isinstance(error, ClusterUnreachable)
                connection.release()
                if not (fresh and is_repeatable(request.method, request.target)):
                    raise

    def _idle_connection(self) -> NodeConnection | None:
        """A pooled connection to the next node in turn, if one can be had without waiting."""
        pool = self._pools[0]
        if pool.backoff or not (self._slots.free and (connection := pool.reuse())):
            return None
        self._slots.free -= 1
        self._pools.rotate(-1)
        return connection

    async def connect(self, fresh: bool = False) -> NodeConnection:
        """A connection to the next live node in turn. The caller must `release` it."""
        try:
            async with asyncio.timeout(self._settings.queue_seconds):
                await self._slots.take()
        except TimeoutError:
            most = self._settings.max_connections
            raise NoConnectionFree(f"All {most} connections to the cluster are busy.") from None
        try:
            return await self._connect_to_any(fresh)
        except BaseException:
            self._slots.release()
            raise

    async def _connect_to_any(self, fresh: bool) -> NodeConnection:
        now = time.monotonic()
        # Failed nodes are tried last rather than skipped, so the first to recover is used at once.
        pools = sorted(self._pools, key=lambda pool: pool.avoid_until > now)
        self._pools.rotate(-1 - self._pools.index(pools[0]))
        problems = []
        for pool in pools:
            # Only this request tries a node whose backoff has ended; the others still avoid it.
            pool.avoid_until = now + pool.backoff if pool.backoff else 0
            try:
                return (None if fresh else pool.reuse()) or await self._open(pool)
            except ClusterUnreachable as error:
                pool.note_failure(error)
                problems.append(str(error))
        raise ClusterUnreachable(" ".join(problems))

    async def _open(self, pool: _Pool) -> NodeConnection:
        node = pool.node
        try:
            async with asyncio.timeout(self._settings.connect_seconds):
                _, connection = await asyncio.get_running_loop().create_connection(
                    lambda: NodeConnection(pool), node.host, node.port, ssl=node.tls
                )
        except OSError as error:
            raise ClusterUnreachable(f"Cannot reach {node.url}: {_explain(error)}") from error
        return connection


async def _read_body(connection: NodeConnection, reply: Message, hold: Hold | None) -> bool:
    """Wait for the whole body, or return False once there is no room for it."""
    if hold is None:
        return await connection.buffer_body(reply)
    size = reply.length or SMALL_BODY
    taken = 0
    while size <= SMALL_BODY or (size <= LARGEST_HELD and hold.take(size - taken)):
        taken = size if size > SMALL_BODY else 0
        if await connection.buffer_body(reply, size) or reply.complete:
            return True
        size *= 2
    return False


def _explain(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = error.verify_message.rstrip(".")
        return f"its certificate is not trusted ({cause}). Give its authority with --ca-file."
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}). Does it expect plain http, or a client certificate?"
    if isinstance(error, TimeoutError):
        cause = "no answer"
    elif error.errno and error.errno > 0:
        cause = os.strerror(error.errno)
    else:
        cause = error.strerror or str(error) or "connection closed"
    return f"{cause}. Start the cluster, or check --upstream."
