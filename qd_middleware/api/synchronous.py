"""The pipeline for plain, synchronous Python: scripts, services and notebooks."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from qd_middleware.api.asynchronous import AsyncMiddleware
from qd_middleware.api.inputs import Location
from qd_middleware.http.client_transport import is_asynchronous
from qd_middleware.util.errors import QdError

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[AsyncMiddleware, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Middleware", P], T]:
    @wraps(method)
    def call(self: "Middleware", /, *args: P.args, **options: P.kwargs) -> T:
        return self._wait(method(self._inner, *args, **options))

    return call


class Middleware:
    """`AsyncMiddleware` for code that does not await. Threads may share one.

    It is ready once it is made. Close it when done, or use it in a `with` block.
    """

    assess = _blocking(AsyncMiddleware.assess)
    search = _blocking(AsyncMiddleware.search)
    explain = _blocking(AsyncMiddleware.explain)
    predict = _blocking(AsyncMiddleware.predict)
    retrieve = _blocking(AsyncMiddleware.retrieve)
    evaluate = _blocking(AsyncMiddleware.evaluate)

    def __init__(
        self,
        cluster: object,
        index: str,
        *,
        state: Location | None = None,
        config: Location | None = None,
        template: Mapping[str, Any] | None = None,
        live: bool = False,
    ) -> None:
        if is_asynchronous(cluster):
            raise QdError("An asynchronous client needs AsyncMiddleware.")
        self._inner = AsyncMiddleware(
            cluster, index, state=state, config=config, template=template, live=live
        )
        # A loop of its own, because a notebook's is already running.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="qd", daemon=True)
        self._thread.start()
        try:
            self._wait(self._inner.open())
        except BaseException:
            self.close()
            raise

    @property
    def notices(self) -> Sequence[str]:
        """What is not as it should be, such as a missing embedder."""
        return self._inner.notices

    def close(self) -> None:
        if not self._loop.is_closed():
            self._wait(self._inner.close())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait(self, job: Coroutine[Any, Any, T]) -> T:
        if self._loop.is_closed():
            job.close()
            raise QdError("This Middleware is closed.")
        future = asyncio.run_coroutine_threadsafe(job, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()
