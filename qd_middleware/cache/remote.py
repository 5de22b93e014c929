"""The cache on a Valkey or Redis server or cluster, which replicas share."""

import asyncio
import math
import os
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as ConnectionLost
from redis.exceptions import RedisClusterException

from qd_middleware.cache.store import CacheFault
from qd_middleware.util.errors import QdError

# The 1 in each prefix is the format's version.
_VECTOR_PREFIX = b"qd:1:v:"
_DECISION_PREFIX = b"qd:1:d:"
_SOCKET_SECONDS = 5
_CONNECTIONS = 32
_MOST_CALLS = 1024


class RemoteStore:
    def __init__(self, server: Redis | RedisCluster, timeout: float) -> None:
        self._server = server
        # A cluster takes several keys at once only if they are in one slot.
        cluster = server if isinstance(server, RedisCluster) else None
        self._mget = cluster.mget_nonatomic if cluster else server.mget
        self._mset = cluster.mset_nonatomic if cluster else server.mset
        # Its client refuses a call when all connections are busy, where the plain one waits.
        self._turns = asyncio.Semaphore(_CONNECTIONS)
        self._timeout = timeout
        self._calls: set[asyncio.Future[Any]] = set()

    async def vectors(self, keys: Sequence[bytes]) -> list[bytes | None]:
        names = [_VECTOR_PREFIX + key for key in keys]
        return list(await self._call(lambda: self._mget(names))) if names else []

    async def keep_vectors(self, vectors: Mapping[bytes, bytes]) -> None:
        if vectors:
            named: dict[Any, bytes] = {_VECTOR_PREFIX + key: each for key, each in vectors.items()}
            await self._call(lambda: self._mset(named))

    async def decision(self, key: bytes) -> bytes | None:
        value: bytes | None = await self._call(lambda: self._server.get(_DECISION_PREFIX + key))
        return value

    async def keep_decision(
        self, key: bytes, value: bytes, seconds: float, *, replace: bool = False
    ) -> bytes:
        batch = self._server.pipeline(transaction=False)
        batch.set(_DECISION_PREFIX + key, value, px=math.ceil(seconds * 1000), nx=not replace)
        batch.get(_DECISION_PREFIX + key)
        _, stored = await self._call(batch.execute)
        return value if stored is None else bytes(stored)

    async def _call(self, command: Callable[[], Any]) -> Any:
        async def in_turn() -> Any:
            async with self._turns:
                return await command()

        if len(self._calls) >= _MOST_CALLS:
            raise CacheFault(f"cache.url: {_MOST_CALLS} calls are waiting for an answer.")
        # A call that times out is left to run. Cancelling it would drop its connection, so a
        # handshake that takes longer than the timeout would never finish.
        call = asyncio.ensure_future(in_turn())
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
        await self._server.aclose()


@asynccontextmanager
async def open_remote(url: str, timeout: float, cluster: bool) -> AsyncIterator[RemoteStore]:
    """Connect to the server or cluster. A call waits up to `timeout` seconds for its answer."""
    url = re.sub("^valkey", "redis", url)
    options: dict[str, Any] = {
        "password": os.environ.get("QD_CACHE_PASSWORD"),
        "max_connections": _CONNECTIONS,
        "socket_timeout": _SOCKET_SECONDS,
        "socket_connect_timeout": _SOCKET_SECONDS,
        # Retry once, since the server may have closed a pooled connection.
        "retry": Retry(NoBackoff(), 1, (ConnectionLost,)),
    }
    server: Redis | RedisCluster
    try:
        if cluster:
            server = RedisCluster.from_url(url, require_full_coverage=False, **options)
        else:
            pool = BlockingConnectionPool.from_url(url, timeout=_SOCKET_SECONDS, **options)
            server = Redis.from_pool(pool)
    except (ValueError, RedisClusterException) as error:
        # The error's message may quote a password, so it is not shown.
        raise QdError(
            "cache.url should look like redis://host:6379/0. The schemes are redis and valkey, "
            "rediss or valkeys for TLS, and unix. A cluster has only database 0, and no unix."
        ) from error
    store = RemoteStore(server, timeout)
    try:
        yield store
    finally:
        await store.close()
