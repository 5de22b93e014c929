"""A `Transport` over the user's own client, synchronous or not."""

import asyncio
import inspect
from typing import Any

import msgspec

from qd_middleware.http.messages import Headers, Reply, Request
from qd_middleware.util.errors import ClusterUnreachable, QdError

_VERSION = "x-opensearch-version"


def is_asynchronous(client: Any) -> bool:
    return inspect.iscoroutinefunction(_perform_request(client))


def _perform_request(client: Any) -> Any:
    """Elastic's client has this method itself, and OpenSearch's has it on its transport."""
    owner = client if hasattr(client, "perform_request") else getattr(client, "transport", None)
    return getattr(owner, "perform_request", None)


class ClientTransport:
    """Sends with the client's credentials, and never with those in the environment."""

    def __init__(self, client: Any) -> None:
        self._elastic = hasattr(client, "perform_request")
        self._perform = _perform_request(client)
        self._asynchronous = is_asynchronous(client)
        self._version: Headers = ()
        if self._perform is None:
            raise QdError("Give a URL, or an Elasticsearch or OpenSearch client.")

    async def send(self, request: Request) -> Reply:
        headers = {"accept": "application/json"}
        if request.body:
            headers["content-type"] = "application/json"
        method, target, body = request.method, request.target, request.body or None
        try:
            result = await self._call(method, target, headers=headers, body=body)
        except Exception as error:  # The clients' error classes differ, and are optional.
            if not isinstance(status := getattr(error, "status_code", None), int):
                raise ClusterUnreachable(f"Cannot reach the cluster: {error}") from error
            return Reply(status, (), msgspec.json.encode(getattr(error, "info", None)))
        if self._elastic:
            kept = tuple((k, v) for k, v in result.meta.headers.items() if k.lower() == _VERSION)
            return Reply(200, kept, msgspec.json.encode(result.body))
        self._version = self._version or await self._version_header()
        return Reply(200, self._version, msgspec.json.encode(result))

    async def _call(self, *args: Any, **options: Any) -> Any:
        if self._asynchronous:
            return await self._perform(*args, **options)
        return await asyncio.to_thread(self._perform, *args, **options)

    async def _version_header(self) -> Headers:
        """The scale of scores depends on the version, and opensearch-py hides reply headers."""
        try:
            number = (await self._call("GET", "/"))["version"]["number"]
        except Exception:  # A role may be allowed to search and nothing more.
            number = "3"
        return ((_VERSION, f"OpenSearch/{number}"),)
