"""One serving process: it starts, serves until told to stop, and finishes what it accepted."""

import asyncio
import gc
import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from aiohttp import web

from qd_middleware.config.settings import Settings
from qd_middleware.http.upstream import Upstream
from qd_middleware.pipeline.factory import open_pipeline
from qd_middleware.proxy.admin import admin_app
from qd_middleware.proxy.client import ClientConnection
from qd_middleware.proxy.handler import Handler
from qd_middleware.proxy.listeners import BACKLOG, Listeners
from qd_middleware.proxy.live import open_live

log = logging.getLogger(__name__)

# While draining, an idle connection stays open this long, since a request may be on its way.
_GRACE_SECONDS = 0.5
_ALLOCATIONS_BETWEEN_SCANS = 10_000  # A single rescue exceeds the collector's default of 700.


async def run_worker(
    settings: Settings,
    listeners: Listeners,
    shared: Path,
    ready: Callable[[list[str]], None],
    stop: asyncio.Event,
) -> None:
    """Serve until `stop` is set. `ready` gets the notices, and all workers share `shared`."""
    async with (
        Upstream(settings.upstream) as upstream,
        open_pipeline(settings, upstream) as pipeline,
        open_live(pipeline, shared) as live,
    ):
        handler = Handler(upstream, pipeline, live)
        clients: set[ClientConnection] = set()

        def connect() -> ClientConnection:
            return ClientConnection(handler.handle, clients, settings.proxy.client_seconds)

        admin = web.AppRunner(admin_app(live), access_log=None, shutdown_timeout=1)
        await admin.setup()
        await web.SockSite(admin, listeners.admin).start()
        server = await asyncio.get_running_loop().create_server(
            connect, sock=listeners.proxy.dup(), ssl=listeners.tls, backlog=BACKLOG
        )
        gc.freeze()  # Objects from start-up never die, so the collector need not scan them.
        gc.set_threshold(_ALLOCATIONS_BETWEEN_SCANS)
        ready(pipeline.notices)
        await stop.wait()
        live.draining = True
        server.close()
        await _accept_backlog(listeners, connect)
        await _drain(clients, settings.proxy.drain_seconds)
        await admin.cleanup()


async def _accept_backlog(listeners: Listeners, connect: Callable[[], ClientConnection]) -> None:
    """Stop listening, and take on the connections that the kernel has already accepted."""
    waiting: list[socket.socket] = []
    with listeners.proxy, suppress(OSError):
        while True:
            waiting.append(listeners.proxy.accept()[0])
    adopt = asyncio.get_running_loop().connect_accepted_socket
    adoptions = (asyncio.wait_for(adopt(connect, each, ssl=listeners.tls), 1) for each in waiting)
    await asyncio.gather(*adoptions, return_exceptions=True)


async def _drain(clients: set[ClientConnection], seconds: float) -> None:
    now = asyncio.get_running_loop().time
    began = now()
    # Always sleep once, because connections in a TLS handshake are not yet in `clients`.
    while True:
        for client in list(clients):
            client.closing = True
            if client.idle and now() - began > _GRACE_SECONDS:
                client.close()
        await asyncio.sleep(0.05)
        if not clients or now() - began > seconds:
            break
    if clients:
        log.warning("%d requests were still running after %g s.", len(clients), seconds)
    for client in list(clients):
        client.abort()
