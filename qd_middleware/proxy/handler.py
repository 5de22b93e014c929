"""Handling one request: inspecting it, relaying it, or answering with the proxy's own error."""

import logging

from qd_middleware.http.messages import Headers, Reply, Request, header
from qd_middleware.http.translation import with_plain_media_types, with_product_header
from qd_middleware.http.upstream import Upstream
from qd_middleware.http.wire import MalformedHttp, Message
from qd_middleware.pipeline.pipeline import Pipeline
from qd_middleware.proxy.client import ClientConnection, error_reply
from qd_middleware.proxy.live import LivePipeline
from qd_middleware.proxy.relay import HeaderRewrite, relay
from qd_middleware.proxy.sniffing import is_sniff, with_proxy_address
from qd_middleware.routing.decision import Decision
from qd_middleware.util.errors import ClusterTimeout, ClusterUnreachable
from qd_middleware.util.reasons import Reason

log = logging.getLogger(__name__)

# These replies omit the details, which name the nodes and go to the log instead.
_UNREACHABLE = error_reply(
    502, "qd_upstream_unreachable", "The proxy could not get a reply from the cluster."
)
_TIMEOUT = error_reply(504, "qd_upstream_timeout", "The cluster did not answer the proxy in time.")


class Handler:
    def __init__(self, upstream: Upstream, pipeline: Pipeline, live: LivePipeline) -> None:
        self._upstream = upstream
        self._wants = pipeline.wants
        self._settings = pipeline.settings.proxy
        self._live = live

    async def handle(self, client: ClientConnection, request: Message) -> None:
        method, target, host = request.method, request.target, request.host
        if target[0] != "/":
            raise MalformedHttp("The target must be a path")
        # A signature covers the host, the headers and the body, so all must arrive as they are.
        signed = _is_signed(request)
        if not signed:
            request.host = ""
            if self._settings.translate:
                request.headers = with_plain_media_types(request.headers)
        rewrite: HeaderRewrite | None = with_product_header if self._settings.translate else None
        try:
            if self._wants(method, target):
                if not (
                    reason := Reason.SIGNED if signed else await self._inspect(client, request)
                ):
                    return
                rewrite = self._adding_reason(reason)
            elif self._settings.keep_sniffers and host and not signed and is_sniff(request):
                await self._answer_sniff(client, request, host)
                return
            node = self._upstream.idle_connection() or await self._upstream.connect()
            node.timeout = self._settings.relay_seconds
            self._live.relayed(await relay(client, request, node, rewrite))
        except ClusterUnreachable as error:
            if client.replying:
                client.abort()  # Only a broken connection can show that the reply is cut short.
                return
            reply = _TIMEOUT if isinstance(error, ClusterTimeout) else _UNREACHABLE
            client.send_reply(reply)
            self._live.relayed(reply.status)

    async def _inspect(self, client: ClientConnection, request: Message) -> Reason | None:
        """Answer through the pipeline, or return the reason to relay instead."""
        limit = self._settings.inspect_bytes
        if (request.length or 0) > limit:
            return Reason.BODY_TOO_LARGE
        if (header(request.headers, "expect") or "").lower() == "100-continue":
            request.headers = _without("expect", request.headers)
            client.send_interim(100)
        if not await client.buffer_body(request, limit):
            return Reason.BODY_TOO_LARGE
        body = client.take(request)
        try:
            reply, added = await self._live.answer(
                Request(request.method, request.target, request.headers, body)
            )
        except ClusterUnreachable:
            raise
        except Exception:
            log.exception("A search was relayed because inspecting it failed.")
            request.chunks.append(body)
            return Reason.ERROR
        self._send(client, reply, added)
        return None

    def _adding_reason(self, reason: Reason) -> HeaderRewrite:
        added = tuple(Decision(reason=reason).headers().items())
        return lambda headers: self._reply_headers(headers, added)

    async def _answer_sniff(self, client: ClientConnection, request: Message, host: str) -> None:
        headers = _without("accept-encoding", request.headers)
        reply = await self._upstream.send(Request("GET", request.target, headers))
        secure = client.secure or header(headers, "x-forwarded-proto") == "https"
        self._send(client, with_proxy_address(host, secure, reply))
        self._live.relayed(reply.status)

    def _send(self, client: ClientConnection, reply: Reply, added: Headers = ()) -> None:
        client.send_reply(
            Reply(reply.status, self._reply_headers(reply.headers, added), reply.body)
        )

    def _reply_headers(self, headers: Headers, added: Headers) -> Headers:
        if self._settings.translate:
            headers = with_product_header(headers)
        if added and header(headers, "access-control-allow-origin"):
            added += (("Access-Control-Expose-Headers", ", ".join(name for name, _ in added)),)
        return headers + added


def _is_signed(request: Message) -> bool:
    authorization = header(request.headers, "authorization") or ""
    return authorization.startswith("AWS4-") or "X-Amz-Signature=" in request.target


def _without(name: str, headers: Headers) -> Headers:
    return tuple(field for field in headers if field[0].lower() != name)
