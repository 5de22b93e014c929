"""Streaming one request to a node, and its reply back."""

import asyncio
from collections.abc import Callable

from qd_middleware.http.messages import Headers
from qd_middleware.http.upstream import NodeConnection
from qd_middleware.http.wire import Message
from qd_middleware.proxy.client import ClientConnection
from qd_middleware.util.errors import ClusterUnreachable

HeaderRewrite = Callable[[Headers], Headers]


async def relay(
    client: ClientConnection,
    request: Message,
    node: NodeConnection,
    rewrite: HeaderRewrite | None,
) -> int:
    """Relay one exchange and return its status. `rewrite` changes the reply's headers."""
    upload = None
    try:
        node.begin_request(request, client.send_interim)
        node.write(client.take(request), request.complete)
        if not request.complete:
            # A node may answer while the body is on its way: 100, or an early 401 or 413.
            upload = asyncio.create_task(_upload(client, request, node))
        while not node.arrived:
            await node.receive()
        reply = node.arrived.popleft()
        headers = rewrite(reply.headers) if rewrite else reply.headers
        client.begin_reply(reply.status, headers, reply.length)
        client.write(node.take(reply), reply.complete)
        if not reply.complete:
            await node.pipe(reply, client)
        return reply.status
    finally:
        if upload:
            upload.cancel()
        node.release()


async def _upload(client: ClientConnection, request: Message, node: NodeConnection) -> None:
    try:
        await client.pipe(request, node)
    except ClusterUnreachable:
        pass  # `relay` meets the same error, unless the node has already replied.
    except Exception as clients_fault:
        node.fail(clients_fault)
