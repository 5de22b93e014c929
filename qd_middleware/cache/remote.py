"""The cache on a Valkey or Redis server, which replicas share."""

import asyncio
import math
import os
import re
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as ConnectionLost

from qd_middleware.cache.store import CacheFault
from qd_middleware.util.errors import QdError

# The 1 in each prefix is the format's version.
_VECTOR_PREFIX = b"qd:1:v:"
_DECISION_PREFIX = b"qd:1:d:"
_SOCKET_SECONDS = 5


class RemoteStore:
    def __init__(self, server: Redis, timeout: float) -> None:
        self._server = server
        self._timeout = timeout
        self._calls: set[asyncio.Future[Any]] = set()

    async def vectors(self, keys: Sequence[bytes]) -> list[bytes | None]:
        names = [_VECTOR_PREFIX + key for key in keys]
        return list(await self._call(self._server.mget(names))) if names else []

    async def keep_vectors(self, vectors: Mapping[bytes, bytes]) -> None:
        if vectors:
            await self._call(self._server.mset({_VECTOR_PREFIX + k: v for k, v in vectors.items()}))

    async def decision(self, key: bytes) -> bytes | None:
        value: bytes | None = await self._call(self._server.get(_DECISION_PREFIX + key))
        return value

    async def keep_decision(
        self, key: bytes, value: bytes, seconds: float, *, replace: bool = False
    ) -> bytes:
        batch = self._server.pipeline(transaction=False)
        batch.set(_DECISION_PREFIX + key, value, px=math.ceil(seconds * 1000), nx=not replace)
        batch.get(_DECISION_PREFIX + key)
        _, stored = await self._call(batch.execute())
        return value if stored is None else bytes(stored)

    async def _call(self, command: Awaitable[Any]) -> Any:
        # A call that times out is left to run. Cancelling it would drop its connection, so a
        # handshake that takes longer than the timeout would never finish.
        call = asyncio.ensure_future(command)
        self._calls.add(call)
        call.add_done_callback(self._on_done)
        await asyncio.wait([call], timeout=self._timeout)
        if not call.done():
            raise CacheFault(f"cache.url: no answer in {self._timeout * 1000:.0f} ms.")
        if error := call.exception():
            raise CacheFault(f"cache.url: {str(error).rstrip('.')}.") from error
        return call.result()

    def _on_done(self, call: "asyncio.Future[Any]") -> None:
        self._calls.discard(call)
        if not call.cancelled():
            call.exception()  # Retrieve the error, or asyncio would log it as unhandled.

    async def close(self) -> None:
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        await self._server.aclose(close_connection_pool=True)


@asynccontextmanager
async def open_remote(url: str, timeout: float) -> AsyncIterator[RemoteStore]:
    """Connect to the server. A call waits up to `timeout` seconds for its answer."""
    try:
        pool = BlockingConnectionPool.from_url(
            re.sub("^valkey", "redis", url),
            password=os.environ.get("QD_CACHE_PASSWORD"),
            max_connections=32,
            timeout=_SOCKET_SECONDS,
            socket_timeout=_SOCKET_SECONDS,
            socket_connect_timeout=_SOCKET_SECONDS,
            # Retry once, since the server may have closed a pooled connection.
            retry=Retry(NoBackoff(), 1, (ConnectionLost,)),
        )
    except ValueError as error:  # The error's message may quote a password, so it is not shown.
        raise QdError(
            "cache.url should look like redis://host:6379/0. "
            "The schemes are redis, valkey and unix, and rediss or valkeys for TLS."
        ) from error
    store = RemoteStore(Redis(connection_pool=pool), timeout)
    try:
        yield store
    finally:
        await store.close()
