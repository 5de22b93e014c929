"""One serving process: it starts, serves until told to stop, and finishes what it accepted."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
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
from qd_middleware.proxy.loading import USUAL_LOAD_SECONDS, loading_app

log = logging.getLogger(__name__)

# While draining, an idle connection stays open this long, since a request may be on its way.
_GRACE_SECONDS = 0.5
# A single rescue exceeds the collector's default of 700 objects, and a scan of 10,000 holds up
# other callers for 10 to 20 ms. Full scans stay a million allocations apart.
_COLLECTOR_THRESHOLDS = 2_000, 10, 50
# At Python's default of 5 ms, a query's embedding cannot begin until the event loop has run out of
# work, and the loop in turn waits for the embedding threads.
_THREAD_SWITCH_SECONDS = 0.0001


async def run_worker(
    settings: Settings,
    listeners: Listeners,
    shared: Path,
    ready: Callable[[list[str]], None],
    stop: asyncio.Event,
    replacement: bool,
) -> bool:
    """Serve until `stop` is set, and return whether the models had loaded by then.

    `ready` gets the notices once rescues work, and all workers share the folder `shared`.
    """
    async with Upstream(settings.upstream) as upstream, AsyncExitStack() as stack:
        handler = Handler(upstream, settings)
        clients: set[ClientConnection] = set()

        def connect() -> ClientConnection:
            return ClientConnection(handler.handle, clients, settings.proxy)

        async def load() -> None:
            early_admin = await _serve_admin(loading_app(upstream, stop), listeners)
            stack.push_async_callback(early_admin.cleanup)
            pipeline = await stack.enter_async_context(open_pipeline(settings, upstream))
            live = await stack.enter_async_context(open_live(pipeline, shared))
            stack.push_async_callback((await _serve_admin(admin_app(live), listeners)).cleanup)
            await early_admin.cleanup()
            gc.freeze()  # Objects from start-up never die, so the collector need not scan them.
            gc.set_threshold(*_COLLECTOR_THRESHOLDS)
            sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
            handler.live = live
            ready(pipeline.notices)

        loading, stopping = asyncio.create_task(load()), asyncio.create_task(stop.wait())
        either = partial(asyncio.wait, [loading, stopping], return_when=asyncio.FIRST_COMPLETED)
        if replacement:  # Its models are on disk, and a search that it relayed could break a walk.
            await either(timeout=USUAL_LOAD_SECONDS)
        server = await asyncio.get_running_loop().create_server(
            connect, sock=listeners.proxy.dup(), ssl=listeners.tls, backlog=BACKLOG
        )
        if not (await either(timeout=USUAL_LOAD_SECONDS))[0]:
            log.info("Relaying at %s without rescues, until the models load.", listeners.proxy_url)
            await either()
        if loading.done():
            loading.result()
        loading.cancel()
        await stopping
        if handler.live:
            handler.live.draining = True
        server.close()
        await _accept_backlog(listeners, connect)
        await _drain(clients, settings.proxy.drain_seconds)
        return handler.live is not None


async def _serve_admin(app: web.Application, listeners: Listeners) -> web.AppRunner:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.SockSite(runner, listeners.admin.dup()).start()
    return runner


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
