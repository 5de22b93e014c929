"""How offline commands reach a cluster: with credentials from the environment, and retries."""

import base64
import os
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec
import tenacity

from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.messages import Headers, Reply, Request, Transport
from qd_middleware.http.nodes import read_nodes
from qd_middleware.http.translation import with_plain_media_types, with_product_header
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch

BUSY = (429, 502, 503, 504)


def credentials() -> Headers:
    """The `Authorization` header that the environment describes, if any."""
    user, password = os.environ.get("QD_USERNAME"), os.environ.get("QD_PASSWORD")
    if user and password is not None:
        value = "Basic " + base64.b64encode(os.fsencode(f"{user}:{password}")).decode()
    elif user or password:
        raise QdError("Only one of QD_USERNAME and QD_PASSWORD is set. Set both.")
    elif key := os.environ.get("QD_API_KEY", "").strip():
        value = "ApiKey " + (base64.b64encode(os.fsencode(key)).decode() if ":" in key else key)
    elif token := os.environ.get("QD_TOKEN", "").strip():
        value = f"Bearer {token}"
    else:
        return ()
    if not (value.isascii() and value.isprintable()):
        raise QdError("QD_API_KEY or QD_TOKEN holds a line break or another stray character.")
    return (("Authorization", value),)


class RetryingTransport:
    """A `Transport` that retries when the cluster is busy. It resends, so use it only for reads."""

    def __init__(self, transport: Transport, attempts: int = 7, first_wait: float = 0.25) -> None:
        self._transport = transport
        self._retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(lambda reply: reply.status in BUSY),
            wait=tenacity.wait_random_exponential(first_wait, min=first_wait),
            stop=tenacity.stop_after_attempt(attempts),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )

    async def send(self, request: Request) -> Reply:
        return await self._retrying.copy()(self._transport.send, request)


def search_request(index: str, body: Json) -> Request:
    headers = (("Content-Type", "application/json"), *credentials())
    target = f"/{quote(index, safe='*,:')}/_search"
    return Request("POST", target, headers, msgspec.json.encode(body))


def checked(reply: Reply) -> Json:
    """The JSON of a successful reply. Any other reply is a `QdError` that names the cause."""
    try:
        body = msgspec.json.decode(reply.body, type=Json)
    except (msgspec.DecodeError, UnicodeDecodeError):
        body = None
    if reply.status >= 300 or body is None:
        raise refusal(reply.status, body)
    return body


def refusal(status: int, body: Any) -> QdError:
    """Describe an error reply, or an `ApiError`'s `status_code` and `body`, in one line."""
    if status == 401:
        return QdError(
            "The cluster wants valid credentials (401). "
            "Set QD_USERNAME and QD_PASSWORD, QD_API_KEY or QD_TOKEN."
        )
    match body:
        case {"error": {"type": "index_not_found_exception", "index": index}}:
            return QdError(f'The cluster has no index "{index}". Check --index and --upstream.')
        case (
            {"error": {"root_cause": [{"reason": str(reason)}, *_]}}
            | {"error": {"reason": str(reason)}}
            | {"error": str(reason)}
            | {"message": str(reason)}
        ):
            advice = " Use credentials whose role permits this." if status == 403 else ""
            cause = " ".join(reason.split())[:300].rstrip(".")
            return QdError(f"The cluster answered {status}: {cause}.{advice}")
    return QdError(
        f"The upstream answered {status}, and not with a search engine's JSON. Check --upstream."
    )


def client(settings: UpstreamSettings) -> "Elasticsearch":
    """Elastic's own client, for its bulk and scan helpers. It works on OpenSearch too."""
    # The client takes half a second to import, and most commands never need it.
    from elastic_transport import HttpHeaders, NodeConfig, Urllib3HttpNode
    from elasticsearch import Elasticsearch

    class TranslatingNode(Urllib3HttpNode):
        def perform_request(self, *args: Any, **options: Any) -> Any:
            options["headers"] = with_plain_media_types(tuple(options["headers"].items()))
            reply = super().perform_request(*args, **options)
            reply.meta.headers = HttpHeaders(with_product_header(tuple(reply.meta.headers.items())))
            return reply

    nodes = [
        NodeConfig(
            "https" if node.tls else "http", node.host, node.port, node.prefix, ssl_context=node.tls
        )
        for node in read_nodes(settings)
    ]
    return Elasticsearch(
        nodes,
        node_class=TranslatingNode,
        headers=dict(credentials()),
        request_timeout=settings.timeout_seconds,
        verify_certs=settings.verify,
        ssl_show_warn=False,
    )
