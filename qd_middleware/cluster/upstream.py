"""Connections to the cluster's nodes."""

from typing import Self

import aiohttp
from yarl import URL

from qd_middleware.cluster.messages import Reply, Request
from qd_middleware.cluster.settings import UpstreamSettings
from qd_middleware.errors import ClusterUnreachable


class Upstream:
    """A `Transport` over pooled connections. Use it as an async context manager."""

    def __init__(self, settings: UpstreamSettings) -> None:
        self._url = settings.urls[0].rstrip("/")

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def send(self, request: Request) -> Reply:
        url = URL(self._url + request.target, encoded=True)
        try:
            async with self._session.request(
                request.method, url, headers=request.headers, data=request.body or None
            ) as reply:
                return Reply(reply.status, tuple(reply.headers.items()), await reply.read())
        except aiohttp.ClientError as error:
            raise ClusterUnreachable(f"Cannot reach {self._url}: {error}") from error
