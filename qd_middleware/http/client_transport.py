"""A `Transport` over the user's own synchronous client."""

import asyncio
import inspect
from typing import Any

import msgspec

from qd_middleware.http.messages import Reply, Request
from qd_middleware.util.errors import ClusterUnreachable, QdError


class ClientTransport:
    """The client's own credentials apply, and never those in the environment."""

    def __init__(self, client: Any) -> None:
        self._elastic = hasattr(client, "perform_request")
        owner = client if self._elastic else getattr(client, "transport", None)
        self._perform: Any = getattr(owner, "perform_request", None)
        if self._perform is None or inspect.iscoroutinefunction(self._perform):
            raise QdError("Give a URL, or a synchronous Elasticsearch or OpenSearch client.")

    async def send(self, request: Request) -> Reply:
        return await asyncio.to_thread(self._send, request)

    def _send(self, request: Request) -> Reply:
        headers = {"accept": "application/json"}
        if request.body:
            headers["content-type"] = "application/json"
        method, target, body = request.method, request.target, request.body or None
        try:
            result = self._perform(method, target, headers=headers, body=body)
        except Exception as error:  # Each client has its own errors, and may not be installed.
            if not isinstance(status := getattr(error, "status_code", None), int):
                raise ClusterUnreachable(f"Cannot reach the cluster: {error}") from error
            return Reply(status, (), msgspec.json.encode(getattr(error, "info", None)))
        if self._elastic:
            return Reply(200, _identity(result.meta.headers), msgspec.json.encode(result.body))
        return Reply(200, self._version(), msgspec.json.encode(result))

    def _version(self) -> tuple[tuple[str, str], ...]:
        """opensearch-py hides reply headers, and the scale of scores depends on the version."""
        if not hasattr(self, "_identity"):
            try:
                number = self._perform("GET", "/")["version"]["number"]
            except Exception:  # A role may be allowed to search and nothing more.
                number = "3"
            self._identity = (("x-opensearch-version", f"OpenSearch/{number}"),)
        return self._identity


def _identity(headers: Any) -> tuple[tuple[str, str], ...]:
    return tuple((k, v) for k, v in headers.items() if k.lower() == "x-opensearch-version")
