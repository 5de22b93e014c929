"""The admin port while a worker relays requests and its models are still loading."""

import asyncio
import time

from aiohttp import web

from qd_middleware.http.messages import Transport
from qd_middleware.proxy.admin import cluster_status

USUAL_LOAD_SECONDS = 15


def loading_app(cluster: Transport, stop: asyncio.Event) -> web.Application:
    """A replica turns ready with its rescues, or without them if they take unusually long."""
    overdue = time.monotonic() + USUAL_LOAD_SECONDS

    async def health(request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def readiness(request: web.Request) -> web.Response:
        if stop.is_set():
            status = "draining"
        elif time.monotonic() < overdue:
            status = "starting"
        elif (status := await cluster_status(cluster)) == "ready":
            status = "relaying"
        body = {"status": status, "notices": ["The models are loading, so nothing is rescued."]}
        return web.json_response(body, status=200 if status == "relaying" else 503)

    async def anything_else(request: web.Request) -> web.Response:
        return web.Response(status=503, text="The models are loading. Try again shortly.\n")

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/readyz", readiness)])
    app.router.add_route("*", "/{path:.*}", anything_else)
    return app
