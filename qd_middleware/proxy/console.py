"""The console: try a query, and watch what the proxy does with live ones."""

import asyncio
from collections import Counter
from functools import cache

import msgspec
from aiohttp import web
from markupsafe import Markup
from msgspec.structs import asdict, replace

from qd_middleware.cluster.template import choose_template
from qd_middleware.http.messages import Headers, Reply, Request, Transport
from qd_middleware.http.offline import checked, search_request
from qd_middleware.pipeline.explanation import explain
from qd_middleware.predictors.evidence import Predictor
from qd_middleware.proxy.console_input import PastedSearch, read_pasted
from qd_middleware.proxy.live import LivePipeline
from qd_middleware.reporting.page import Page, asset, page
from qd_middleware.routing.strategy import MODES
from qd_middleware.util.errors import ClusterUnreachable, QdError
from qd_middleware.util.json_types import Json

_EXPLAIN_SECONDS = 60


class _ExplainRequest(msgspec.Struct):
    index: str
    text: str
    """A query's text, a search body, or a request as Kibana writes it."""
    mode: str | None = None
    senses: bool = False
    """Whether to send `X-QD-Senses`."""


def console_routes(live: LivePipeline) -> list[web.RouteDef]:
    # Explanations have no deadline, so several at once would starve live rescues of CPU.
    one_at_a_time = asyncio.Lock()

    async def show(request: web.Request) -> web.Response:
        # The page runs the search in its address, unless it is told that another site linked to it.
        foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if foreign and "linked" not in request.query:
            raise web.HTTPFound("?linked")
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
        except ClusterUnreachable as error:
            return _json({"error": f"The cluster is not answering. {error}"}, 502)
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
    known: Counter[tuple[object, str]] = Counter()
    empty: Counter[tuple[object, str]] = Counter()
    for (name, *labels), count in snapshot.counts:
        if name == "searches":
            for counter, label in zip(breakdowns.values(), labels[1:], strict=True):
                counter[label] += int(count)
        elif name == "results":
            for when, found in zip(("before", "after"), labels[2:], strict=True):
                known[labels[1], when] += int(count) * (found != "unknown")
                empty[labels[1], when] += int(count) * (found == "none")
    # In shadow mode a widened search is not run, so the rate after it would leave those out.
    rates = [(*key, empty[key], n) for key, n in known.items() if n and key != ("shadow", "after")]
    return {
        "indices": list(settings.index),
        "modes": [*(mode for mode in MODES if mode != "off"), *live.pipeline.router.strategies],
        "shadow": settings.live.shadow,
        "notices": live.pipeline.notices,
        "recent": snapshot.recent,
        "empty": rates,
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
        return replace(request, headers=others + self._headers)

    async def send(self, request: Request) -> Reply:
        reply = await self._transport.send(self.authorized(request))
        if reply.status == 401:
            raise web.HTTPUnauthorized(
                text='{"error": "The cluster wants a valid user name and password."}',
                content_type="application/json",
                headers={"WWW-Authenticate": 'Basic realm="cluster"'},
            )
        return reply


async def _explain(live: LivePipeline, query: _ExplainRequest, authorization: str | None) -> Json:
    pipeline, text = live.pipeline, query.text.strip()
    pasted = read_pasted(text, query.index.strip())
    index = pasted.index if pasted else query.index.strip()
    if not index or pipeline.settings.entry_for(index) is None:
        raise QdError(f'"{index}" is not among the indices that this proxy rescues.')
    mode = query.mode and query.mode.lower().replace(" ", "")
    pipeline.check_mode(mode or "auto")
    operator = _OperatorTransport(pipeline.transport, authorization)
    if pasted:
        checked(await operator.send(search_request(index, {"size": 0})))
    search = pasted or PastedSearch(
        index, (await choose_template(None, operator, index)).render(text)
    )
    request = operator.authorized(search.request())
    if query.senses:
        request = replace(request, headers=(*request.headers, ("X-QD-Senses", "true")))
    explained = await explain(pipeline, request, mode)
    decision = explained.decision
    return asdict(explained) | {
        "index": index,
        "offset": search.offset,
        "failed": decision.failed,
        "choices": [
            str(pasted.with_text(decision.text or "", sense.query)) if pasted else sense.query
            for sense in decision.senses
        ],
        "meanings": {name: _meaning(pipeline.predictors[name]) for name in explained.predictors},
    }


def _meaning(predictor: Predictor) -> str:
    return (predictor.formula.__doc__ or "").partition("\n")[0]


def _json(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")
