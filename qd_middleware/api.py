"""The pipeline for plain, synchronous Python: scripts, services and notebooks."""

import asyncio
import threading
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from msgspec.structs import replace
from threadpoolctl import ThreadpoolController

from qd_middleware.cluster.template import Template, choose_template
from qd_middleware.config.settings import Settings, read_settings
from qd_middleware.http.client_transport import ClientTransport
from qd_middleware.http.messages import Request, Transport
from qd_middleware.http.offline import RetryingTransport, checked, search_request
from qd_middleware.http.upstream import Upstream
from qd_middleware.pipeline.explanation import Explanation, explain
from qd_middleware.pipeline.factory import open_pipeline
from qd_middleware.pipeline.pipeline import Pipeline
from qd_middleware.routing.decision import Decision
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json

if TYPE_CHECKING:
    from qd_middleware.evaluation.report import Report

T = TypeVar("T")


class _OneBlasThread:
    """More threads only spin on matrices this small. The user's own setting is put back after."""

    def __init__(self) -> None:
        self._blas = ThreadpoolController().select(user_api="blas")
        self._lock = threading.Lock()
        self._inside = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit = self._blas.limit(limits=1)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.restore_original_limits()


_one_blas_thread = _OneBlasThread()


@dataclass(frozen=True)
class Result:
    response: Json
    """The cluster's reply, as a client's own `search` returns it."""
    decision: Decision


class Middleware:
    """Assesses, rescues and evaluates searches on one index. Threads may share one.

    `cluster` is a URL, or an `Elasticsearch` or `OpenSearch` client, whose connections and
    credentials are then used. Close it when done, or use it in a `with` block.

    By default it waits for whatever it needs, embeddings included. With `live`, it works as the
    proxy does: within the deadline, and remembering decisions so that pages agree.
    """

    def __init__(
        self,
        cluster: object,
        index: str,
        *,
        state: str | Path | None = None,
        config: str | Path | None = None,
        live: bool = False,
    ) -> None:
        settings = (read_settings(Path(config)) if config else Settings()).naming(index)
        self._settings = replace(settings, state=str(state)) if state else settings
        self._index = index
        self._template: Template | None = None
        self._stack = AsyncExitStack()
        # A loop of its own, because a notebook's is already running.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="qd", daemon=True)
        self._thread.start()
        try:
            self._pipeline = self._wait(self._open(cluster, live))
        except BaseException:
            self.close()
            raise

    @property
    def notices(self) -> Sequence[str]:
        """What is not as it should be, such as a missing embedder."""
        return self._pipeline.notices

    def assess(self, query: str | Mapping[str, Any]) -> Decision:
        """The difficulty, class and predictors of a text or a search body. Nothing is rescued."""
        return self.search(query, mode="observe").decision

    def search(self, query: str | Mapping[str, Any], *, mode: str | None = None) -> Result:
        """Search for a text, or with a search body. `mode` is as in `X-QD-Mode`."""
        answer = self._wait(self._pipeline.answer(self._request(query, mode), mode))
        return Result(checked(answer.reply), answer.decisions[0])

    def explain(self, query: str | Mapping[str, Any], *, mode: str | None = None) -> Explanation:
        """Every predictor, the decision with its reasons, and the hits before and after."""
        return self._wait(explain(self._pipeline, self._request(query, mode), mode))

    def evaluate(
        self,
        collection: str | Path | None = None,
        *,
        topics: str | Path | None = None,
        qrels: str | Path | None = None,
        measures: Sequence[str] = (),
        template: Mapping[str, Any] | None = None,
    ) -> "Report":
        """What `qd eval` reports. `template` is a search body with "{{query}}" for the text."""
        from qd_middleware.datasets.collection import load_collection
        from qd_middleware.evaluation.experiment import evaluate

        files = [Path(file) if file else None for file in (topics, qrels)]
        judged = load_collection(collection, topics=files[0], qrels=files[1])
        job = evaluate(
            self._settings,
            judged,
            self._index,
            measures=measures,
            template=Template(dict(template)) if template else None,
            transport=self._pipeline.transport,
        )
        return self._wait(job)

    def close(self) -> None:
        if not self._loop.is_closed():
            self._wait(self._stack.aclose())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _open(self, cluster: object, live: bool) -> Pipeline:
        transport: Transport
        if isinstance(cluster, str):
            nodes = replace(self._settings.upstream, urls=(cluster,))
            self._settings = replace(self._settings, upstream=nodes)
            upstream = await self._stack.enter_async_context(Upstream(nodes))
            transport = upstream if live else RetryingTransport(upstream)
        else:
            transport = ClientTransport(cluster)
        # The pipeline cannot see a client's credentials, so its decisions must not be shared.
        pipeline = open_pipeline(self._settings, transport, offline=not live, private=True)
        return await self._stack.enter_async_context(pipeline)

    def _request(self, query: str | Mapping[str, Any], mode: str | None) -> Request:
        self._pipeline.check_mode(mode or "auto")
        if not isinstance(query, str):
            return search_request(self._index, dict(query))
        if self._template is None:
            transport = self._pipeline.transport
            self._template = self._wait(choose_template(None, transport, self._index))
        return search_request(self._index, self._template.render(query))

    def _wait(self, job: Coroutine[Any, Any, T]) -> T:
        if self._loop.is_closed():
            job.close()
            raise QdError("This Middleware is closed.")
        future = asyncio.run_coroutine_threadsafe(job, self._loop)
        try:
            with _one_blas_thread:
                return future.result()
        finally:
            future.cancel()
