"""A `Transport` over the user's own synchronous client."""

import asyncio
import inspect
from functools import cached_property
from typing import Any

import msgspec

from qd_middleware.http.messages import Headers, Reply, Request
from qd_middleware.util.errors import ClusterUnreachable, QdError

_VERSION = "x-opensearch-version"


class ClientTransport:
    """Sends with the client's credentials, and never with those in the environment."""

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
        except Exception as error:  # The clients' error classes differ, and are optional.
            if not isinstance(status := getattr(error, "status_code", None), int):
                raise ClusterUnreachable(f"Cannot reach the cluster: {error}") from error
            return Reply(status, (), msgspec.json.encode(getattr(error, "info", None)))
        if self._elastic:
            kept = tuple((k, v) for k, v in result.meta.headers.items() if k.lower() == _VERSION)
            return Reply(200, kept, msgspec.json.encode(result.body))
        return Reply(200, self._version_header, msgspec.json.encode(result))

    @cached_property
    def _version_header(self) -> Headers:
        """The scale of scores depends on the version, and opensearch-py hides reply headers."""
        try:
            number = self._perform("GET", "/")["version"]["number"]
        except Exception:  # A role may be allowed to search and nothing more.
            number = "3"
        return ((_VERSION, f"OpenSearch/{number}"),)
