"""The console: try a query, and watch what the proxy does with live ones."""

import asyncio
from collections import Counter
from functools import cache

import msgspec
from aiohttp import web
from markupsafe import Markup

from qd_middleware.cluster.template import choose_template
from qd_middleware.http.messages import Headers, Reply, Request, Transport
from qd_middleware.http.offline import checked, search_request
from qd_middleware.pipeline.explanation import explain
from qd_middleware.proxy.live import LivePipeline
from qd_middleware.reporting.page import Page, asset, page
from qd_middleware.routing.strategy import MODES
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json
from qd_middleware.util.text_files import parse_json

_EXPLAIN_SECONDS = 60


class _ExplainRequest(msgspec.Struct):
    index: str
    text: str
    """A query's text, or a whole search body."""
    mode: str | None = None


def console_routes(live: LivePipeline) -> list[web.RouteDef]:
    # Explanations have no deadline, so several at once would starve live rescues of CPU.
    one_at_a_time = asyncio.Lock()

    async def show(request: web.Request) -> web.Response:
        policy = {"Content-Security-Policy": f"{_page().policy}; frame-ancestors 'none'"}
        return web.Response(body=_page().html, content_type="text/html", headers=policy)

    async def activity(request: web.Request) -> web.Response:
        return _json(_overview(live))

    async def answer(request: web.Request) -> web.Response:
        # A form on another site cannot send this content type, so the check stops forged requests.
        if request.content_type != "application/json":
            return _json({"error": "Send JSON."}, 415)
        try:
            query = msgspec.json.decode(await request.read(), type=_ExplainRequest)
            async with asyncio.timeout(_EXPLAIN_SECONDS), one_at_a_time:
                return _json(await _explain(live, query, request.headers.get("Authorization")))
        except (msgspec.DecodeError, UnicodeDecodeError, QdError) as error:
            return _json({"error": str(error)}, 400)
        except TimeoutError:
            return _json({"error": f"No answer within {_EXPLAIN_SECONDS} seconds."}, 504)

    return [web.get("/", show), web.get("/activity", activity), web.post("/explain", answer)]


@cache
def _page() -> Page:
    body, style, script = (asset(f"console.{kind}", __package__) for kind in ("html", "css", "js"))
    return page("Console", "", Markup(body), style=style, script=script, live=True)


def _overview(live: LivePipeline) -> Json:
    snapshot, settings = live.activity.of_all_workers(), live.pipeline.settings
    breakdowns: dict[str, Counter[object]] = {
        name: Counter() for name in ("arms", "classes", "routes")
    }
    for (name, *labels), count in snapshot.counts:
        if name == "searches":
            for counter, label in zip(breakdowns.values(), labels[1:], strict=True):
                counter[label] += int(count)
    return {
        "indices": list(settings.index),
        "modes": [*(mode for mode in MODES if mode != "off"), *live.pipeline.router.strategies],
        "shadow": settings.live.shadow,
        "notices": live.pipeline.notices,
        "recent": snapshot.recent,
    } | {
        name: [pair for pair in counter.most_common() if pair[0]]
        for name, counter in breakdowns.items()
    }


class _OperatorTransport:
    """Sends with the browser's credentials, never the environment's. On a 401 the browser asks."""

    def __init__(self, transport: Transport, authorization: str | None) -> None:
        self._transport = transport
        self._headers: Headers = (("Authorization", authorization),) if authorization else ()

    def authorized(self, request: Request) -> Request:
        others = tuple(pair for pair in request.headers if pair[0] != "Authorization")
        return msgspec.structs.replace(request, headers=others + self._headers)

    async def send(self, request: Request) -> Reply:
        reply = await self._transport.send(self.authorized(request))
        if reply.status == 401:
            raise web.HTTPUnauthorized(
                text='{"error": "The cluster wants your user name and password."}',
                headers={"WWW-Authenticate": 'Basic realm="cluster"'},
            )
        return reply


async def _explain(live: LivePipeline, query: _ExplainRequest, authorization: str | None) -> object:
    pipeline, index, text = live.pipeline, query.index.strip(), query.text.strip()
    if not index or pipeline.settings.entry_for(index) is None:
        raise QdError(f'"{index}" is not among the indices that this proxy rescues.')
    operator = _OperatorTransport(pipeline.transport, authorization)
    if text.startswith("{") and isinstance(pasted := parse_json(text, "The search"), dict):
        body = pasted
        checked(await operator.send(search_request(index, {"size": 0})))
    else:
        body = (await choose_template(None, operator, index)).render(text)
    return await explain(pipeline, operator.authorized(search_request(index, body)), query.mode)


def _json(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")
