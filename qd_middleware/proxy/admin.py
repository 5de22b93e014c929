"""The admin port: probes, metrics and the console, with protection against other web pages."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from ipaddress import ip_address

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from qd_middleware.http.messages import Request, Transport
from qd_middleware.proxy.console import console_routes
from qd_middleware.proxy.live import LivePipeline
from qd_middleware.proxy.metrics import exposition
from qd_middleware.util.errors import ClusterUnreachable

_MONITORING_PATHS = ("/healthz", "/readyz", "/metrics")
_READY_SECONDS = 2
_MAX_BODY_BYTES = 100_000
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def admin_app(live: LivePipeline) -> web.Application:
    hosts = {host.lower() for host in live.pipeline.settings.live.console_hosts}

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if objection := _wrong_host(request, hosts) or _cross_origin(request):
            raise web.HTTPForbidden(text=f"{objection}\n")
        return await handler(request)

    async def add_security_headers(request: web.Request, response: web.StreamResponse) -> None:
        for name, value in _SECURITY_HEADERS.items():
            response.headers.setdefault(name, value)

    async def health(request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def readiness(request: web.Request) -> web.Response:
        status = "draining" if live.draining else await cluster_status(live.pipeline.transport)
        body = {"status": status, "notices": live.pipeline.notices}
        return web.json_response(body, status=200 if status == "ready" else 503)

    async def metrics(request: web.Request) -> web.Response:
        text = exposition(live.activity.of_all_workers())
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application(middlewares=[guard], client_max_size=_MAX_BODY_BYTES)
    app.on_response_prepare.append(add_security_headers)
    app.add_routes(map(web.get, _MONITORING_PATHS, (health, readiness, metrics)))
    app.add_routes(console_routes(live))
    return app


async def cluster_status(cluster: Transport) -> str:
    try:
        async with asyncio.timeout(_READY_SECONDS):
            reply = await cluster.send(Request("HEAD", "/"))
    except (ClusterUnreachable, TimeoutError):
        return "cluster unreachable"
    # The probe has no credentials, so a 401 or 403 shows a cluster that is up.
    return "ready" if reply.status < 500 else "cluster unavailable"


def _wrong_host(request: web.Request, allowed: Collection[str]) -> str | None:
    """Check `Host` against DNS rebinding, in which a web page points its own name at this port."""
    try:
        host = request.url.host or ""
    except ValueError:
        return "The Host header is malformed."
    local = _is_loopback(request.remote or "")
    if host in allowed or (local and _is_loopback(host)):
        return None
    # Monitoring may use any host name. Unlike a browser, it sends no Accept-Language.
    by_machine = not local and "Accept-Language" not in request.headers
    if request.path in _MONITORING_PATHS and (by_machine or _is_address(host)):
        return None
    return (
        "Open this from the proxy's machine as localhost, or add this host to [live] console_hosts."
    )


def _cross_origin(request: web.Request) -> str | None:
    headers = request.headers
    followed_link = request.path == "/" and headers.get("Sec-Fetch-Dest") == "document"
    site = headers.get("Sec-Fetch-Site", "none")
    origin = headers.get("Origin", f"://{request.host}").partition("://")[2]
    if origin == request.host and (site in ("none", "same-origin") or followed_link):
        return None
    return "Other web pages may not use the admin port."


def _is_loopback(host: str) -> bool:
    host = host.removeprefix("::ffff:")
    return host == "localhost" or (_is_address(host) and ip_address(host).is_loopback)


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
