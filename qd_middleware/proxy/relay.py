"""Streaming one request to a node, and its reply back."""

import asyncio
from collections.abc import Callable

from qd_middleware.http.holding import SMALL_BODY
from qd_middleware.http.messages import Headers, header
from qd_middleware.http.resending import is_repeatable
from qd_middleware.http.upstream import NodeConnection, Upstream
from qd_middleware.http.wire import Message
from qd_middleware.proxy.client import ClientConnection
from qd_middleware.util.errors import ClusterUnreachable

HeaderRewrite = Callable[[Headers], Headers]


async def relay(
    client: ClientConnection,
    request: Message,
    upstream: Upstream,
    timeout: float,
    rewrite: HeaderRewrite | None,
) -> int:
    """Relay one exchange and return its status. `rewrite` changes the reply's headers."""
    if request.complete or await _buffer_a_small_read(client, request):
        node = await upstream.exchange(request, client.take(request), timeout, client.send_interim)
    else:
        node = await upstream.connect()
    upload = None
    try:
        if not node.arrived:
            node.timeout = timeout
            node.begin_request(request, client.send_interim)
            node.write(client.take(request), request.complete)
            if not request.complete:
                # A node may answer while the body is on its way: 100, or an early 401 or 413.
                upload = asyncio.create_task(_upload(client, request, node))
            while not node.arrived:
                await node.receive()
        reply = node.arrived.popleft()
        begin_stream(node, reply, client, rewrite(reply.headers) if rewrite else reply.headers)
        if not reply.complete:
            await node.pipe(reply, client)
        return reply.status
    finally:
        if upload:
            upload.cancel()
        node.release()


def begin_stream(
    node: NodeConnection, reply: Message, client: ClientConnection, headers: Headers
) -> None:
    client.begin_reply(reply.status, headers, reply.length)
    client.write(node.take(reply), reply.complete)


async def _buffer_a_small_read(client: ClientConnection, request: Message) -> bool:
    """Only a request that is held whole can be sent again if its connection proves stale."""
    if not is_repeatable(request.method, request.target) or header(request.headers, "expect"):
        return False
    return (request.length or 0) <= SMALL_BODY and await client.buffer_body(request, SMALL_BODY)


async def _upload(client: ClientConnection, request: Message, node: NodeConnection) -> None:
    try:
        await client.pipe(request, node)
    except ClusterUnreachable:
        pass  # `relay` meets the same error, unless the node has already replied.
    except Exception as clients_fault:
        node.fail(clients_fault)
