"""Handling one request: inspecting it, relaying it, or answering with the proxy's own error."""

import logging
from contextlib import closing

from qd_middleware.config.settings import Settings
from qd_middleware.dsl.bodies import LARGEST_BODY
from qd_middleware.dsl.target import parse_target
from qd_middleware.http.holding import SMALL_BODY, Hold, Room, current_hold
from qd_middleware.http.messages import Headers, Reply, Request, header
from qd_middleware.http.translation import with_plain_media_types, with_product_header
from qd_middleware.http.upstream import NoConnectionFree, ReplyStream, Upstream
from qd_middleware.http.wire import MalformedHttp, Message
from qd_middleware.proxy.client import OVERLOADED, ClientConnection, error_reply
from qd_middleware.proxy.live import LivePipeline
from qd_middleware.proxy.relay import HeaderRewrite, begin_stream, relay
from qd_middleware.proxy.sniffing import is_sniff, with_proxy_address
from qd_middleware.routing.decision import Decision
from qd_middleware.text.memo import remembered
from qd_middleware.util.errors import ClusterTimeout, ClusterUnreachable
from qd_middleware.util.reasons import Reason

log = logging.getLogger(__name__)

# These replies omit the details, which name the nodes and go to the log instead.
_UNREACHABLE = error_reply(
    502, "qd_upstream_unreachable", "The proxy could not get a reply from the cluster."
)
_TIMEOUT = error_reply(504, "qd_upstream_timeout", "The cluster did not answer the proxy in time.")
_ERROR_REPLIES: dict[type, Reply] = {ClusterTimeout: _TIMEOUT, NoConnectionFree: OVERLOADED}
_ROOM_FOR_REQUESTS, _ROOM_FOR_REPLIES = 8 * 2**20, 32 * 2**20


class Handler:
    def __init__(self, upstream: Upstream, settings: Settings) -> None:
        self._upstream = upstream
        self._settings = settings.proxy
        self._entry_for = remembered(settings.entry_for)
        self._requests, self._replies = Room(_ROOM_FOR_REQUESTS), Room(_ROOM_FOR_REPLIES)
        self.live: LivePipeline | None = None
        """None until the models have loaded. Meanwhile, every request is relayed."""

    async def handle(self, client: ClientConnection, request: Message) -> None:
        method, target, host = request.method, request.target, request.host
        if target[0] != "/" and (target == "*" or "://" in target.partition("?")[0]):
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
            seconds = self._settings.relay_seconds
            self._count(await relay(client, request, self._upstream, seconds, rewrite))
        except ClusterUnreachable as error:
            if client.replying:
                client.abort()  # Only a broken connection can show that the reply is cut short.
                return
            reply = _ERROR_REPLIES.get(type(error), _UNREACHABLE)
            client.send_reply(reply)
            self._count(reply.status)

    def _wants(self, method: str, target: str) -> bool:
        """Whether a request's body is worth reading."""
        found = parse_target(method, target)
        return found is not None and (
            found.endpoint == "_msearch" or self._entry_for(found.index) is not None
        )

    def _count(self, status: int) -> None:
        if self.live:
            self.live.relayed(status)

    async def _inspect(self, client: ClientConnection, request: Message) -> Reason | None:
        """Answer through the pipeline, or return the reason to relay instead."""
        if self.live is None:
            return Reason.STARTING
        limit = min(self._settings.inspect_bytes, LARGEST_BODY)
        if (request.length or 0) > limit:
            return Reason.BODY_TOO_LARGE
        if (header(request.headers, "expect") or "").lower() == "100-continue":
            request.headers = _without("expect", request.headers)
            client.send_interim(100)
        if await client.buffer_body(request, min(limit, SMALL_BODY)):
            return await self._answer(client, request, self.live)
        with closing(Hold(self._requests)) as hold:
            if not hold.take(request.length or limit):
                return Reason.OVERLOADED
            if not await client.buffer_body(request, limit):
                return Reason.BODY_TOO_LARGE
            return await self._answer(client, request, self.live)

    async def _answer(
        self, client: ClientConnection, request: Message, live: LivePipeline
    ) -> Reason | None:
        body = client.take(request)
        current_hold.set(hold := Hold(self._replies))
        try:
            try:
                reply, added = await live.answer(
                    Request(request.method, request.target, request.headers, body)
                )
            except ClusterUnreachable:
                raise
            except Exception:
                log.exception("A search was relayed because inspecting it failed.")
                request.chunks.append(body)
                return Reason.ERROR
            await self._send(client, reply, added)
            return None
        finally:
            hold.close()
            current_hold.set(None)

    def _adding_reason(self, reason: Reason) -> HeaderRewrite:
        added = tuple(Decision(reason=reason).headers().items())
        return lambda headers: self._reply_headers(headers, added)

    async def _answer_sniff(self, client: ClientConnection, request: Message, host: str) -> None:
        headers = _without("accept-encoding", request.headers)
        reply = await self._upstream.send(Request("GET", request.target, headers))
        secure = client.secure or header(headers, "x-forwarded-proto") == "https"
        await self._send(client, with_proxy_address(host, secure, reply))
        self._count(reply.status)

    async def _send(self, client: ClientConnection, reply: Reply, added: Headers = ()) -> None:
        headers, stream = self._reply_headers(reply.headers, added), reply.stream
        if stream:
            assert isinstance(stream, ReplyStream)
            begin_stream(stream.connection, stream.message, client, headers)
            await stream.connection.pipe(stream.message, client)
        elif len(reply.body) > SMALL_BODY:
            client.begin_reply(reply.status, headers, len(reply.body))
            await client.write_paced(reply.body)
        else:
            client.send_reply(Reply(reply.status, headers, reply.body))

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
