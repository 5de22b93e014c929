"""The pipeline for code that runs in an event loop. `Middleware` wraps it for code that doesn't."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import msgspec
from msgspec.structs import replace

from qd_middleware.api import inputs
from qd_middleware.api.blas import one_blas_thread
from qd_middleware.api.inputs import Location, Query, Table
from qd_middleware.cluster.template import choose_template
from qd_middleware.config.settings import Settings, read_settings
from qd_middleware.evaluation.lookup import Lookup, complete_hits
from qd_middleware.http.client_transport import ClientTransport
from qd_middleware.http.messages import Request, Transport
from qd_middleware.http.offline import RetryingTransport, checked, search_request
from qd_middleware.http.upstream import Upstream
from qd_middleware.pipeline.explanation import Explanation, explain
from qd_middleware.pipeline.factory import open_pipeline
from qd_middleware.pipeline.pipeline import Pipeline
from qd_middleware.pipeline.prediction_table import COLUMNS, chosen_predictors, prediction_table
from qd_middleware.routing.decision import Decision
from qd_middleware.util.concurrency import AT_ONCE, mapped
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json

if TYPE_CHECKING:
    from pandas import DataFrame

    from qd_middleware.evaluation.report import Report

_HIT_COLUMNS = ("qid", "query", "docno", "rank", "score")
_DECISION_COLUMNS = ("difficulty", "class", "route", "searched_for")


@dataclass(frozen=True)
class Result:
    response: Json
    """The cluster's reply, as a client's own `search` returns it."""
    decision: Decision

    @property
    def summary(self) -> Json:
        """The decision as plain JSON values, for a log or a document's metadata."""
        return msgspec.json.decode(msgspec.json.encode(self.decision.summary()), type=Json)


class AsyncMiddleware:
    """Assesses, rescues and evaluates searches on one index. Use it in an `async with` block.

    `cluster` is a URL, or an Elasticsearch or OpenSearch client, whose connections and credentials
    are then used. `template` is the search body for a text, with "{{query}}" in the text's place.

    By default it waits for whatever it needs, embeddings included. With `live`, it works as the
    proxy does: within the deadline, and remembering decisions so that pages agree.
    """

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
        self._index = inputs.text_of("index", index)
        settings = read_settings(inputs.path_of("config", config)) if config else Settings()
        if state:
            settings = replace(settings, state=str(inputs.path_of("state", state)))
        if isinstance(cluster, str):
            settings = replace(settings, upstream=replace(settings.upstream, urls=(cluster,)))
        self._settings = settings.naming(index)
        self._client = None if isinstance(cluster, str) else ClientTransport(cluster)
        self._template = inputs.template_of(template)
        self._live = live
        # Under a deadline, the queries of a batch would only make one another late.
        self._at_once = 1 if live else AT_ONCE
        self._stack = AsyncExitStack()
        self._opened: Pipeline | None = None

    async def open(self) -> Self:
        """Load the models. `async with` calls this and `close`."""
        if self._opened:
            return self
        async with AsyncExitStack() as stack:
            transport: Transport | None = self._client
            if transport is None:
                upstream = await stack.enter_async_context(Upstream(self._settings.upstream))
                transport = upstream if self._live else RetryingTransport(upstream)
            # The pipeline cannot see a client's credentials, so its decisions must not be shared.
            self._opened = await stack.enter_async_context(
                open_pipeline(self._settings, transport, offline=not self._live, private=True)
            )
            self._stack = stack.pop_all()
        return self

    async def close(self) -> None:
        self._opened = None
        await self._stack.aclose()

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def notices(self) -> Sequence[str]:
        """What is not as it should be, such as a missing embedder."""
        return self._opened.notices if self._opened else ()

    async def assess(self, query: Query) -> Decision:
        """The difficulty, class and predictors of a text or a search body. Nothing is rescued."""
        return (await self.search(query, mode="observe")).decision

    async def search(
        self, query: Query, *, mode: str | None = None, size: int | None = None
    ) -> Result:
        """Search for a text, or with a search body. `mode` is as in `X-QD-Mode`."""
        with self._running(mode) as pipeline:
            answer = await pipeline.answer(await self._request(pipeline, query, _size(size)), mode)
        return Result(checked(answer.reply), answer.decisions[0])

    async def explain(self, query: Query, *, mode: str | None = None) -> Explanation:
        """Every predictor, the decision with its reasons, and the hits before and after."""
        with self._running(mode) as pipeline:
            return await explain(pipeline, await self._request(pipeline, query), mode)

    async def predict(self, queries: Table, *, predictors: Sequence[str] = ()) -> "DataFrame":
        """A row for each query, with its difficulty, class and predictors."""
        from pandas import DataFrame

        texts = inputs.queries_of(queries)
        with self._running() as pipeline:
            names = chosen_predictors(pipeline, inputs.names_of("predictors", predictors))
            requests = {id: await self._request(pipeline, text) for id, text in texts.items()}
            rows = await prediction_table(pipeline, texts, requests, names, self._at_once)
        numbers = dict.fromkeys(["difficulty", *names], float)
        return DataFrame(rows, columns=[*COLUMNS, *names]).astype(numbers)

    async def retrieve(
        self,
        queries: Table,
        *,
        size: int = 10,
        mode: str | None = None,
        fields: Sequence[str] = (),
        id_field: str | None = None,
    ) -> "DataFrame":
        """A row for each hit of each query, in PyTerrier's columns, with `fields` of `_source`."""
        from pandas import DataFrame

        texts, names = inputs.queries_of(queries), inputs.names_of("fields", fields)
        columns = [*_HIT_COLUMNS, *_DECISION_COLUMNS, *names]
        if len(set(columns)) < len(columns):
            raise QdError(f"fields: each needs a name of its own among {', '.join(columns)}.")
        source = [*names, *([] if id_field is None else [inputs.text_of("id_field", id_field)])]
        options = _size(size) | {"_source": source or False}

        async def rows_of(id: str) -> list[list[object]]:
            answer = await pipeline.answer(await self._request(pipeline, texts[id], options), mode)
            decision, lookup = (
                answer.decisions[0],
                Lookup(pipeline.transport, self._index, id_field),
            )
            route = ",".join(decision.route) or "pass"
            return [
                [
                    *(id, texts[id], lookup.id_of(hit), rank, hit.get("_score")),
                    *(decision.difficulty, decision.label, route, decision.query),
                    *(source_value(hit.get("_source"), name) for name in names),
                ]
                for rank, hit in enumerate(complete_hits(checked(answer.reply)))
            ]

        with self._running(mode) as pipeline:
            pages = await mapped(rows_of, texts, self._at_once)
        frame = DataFrame([row for page in pages for row in page], columns=columns)
        return frame.astype({"rank": int, "score": float, "difficulty": float})

    async def evaluate(
        self,
        collection: Location | None = None,
        *,
        topics: Location | Table | None = None,
        qrels: Location | Table | None = None,
        measures: Sequence[str] = (),
        template: Mapping[str, Any] | None = None,
    ) -> "Report":
        """What `qd eval` reports. `topics` and `qrels` are files, or lists, dicts or DataFrames."""
        from qd_middleware.datasets.collection import load_collection
        from qd_middleware.evaluation.experiment import evaluate

        def read(name: str, given: object, from_table: Any) -> Any:
            if isinstance(given, str | os.PathLike):
                return inputs.path_of(name, given)
            return None if given is None else from_table(given)

        if collection is not None and not isinstance(collection, str):
            collection = inputs.path_of("collection", collection)
        judged = load_collection(
            collection,
            topics=read("topics", topics, inputs.queries_of),
            qrels=read("qrels", qrels, inputs.judgments_of),
        )
        with self._running() as pipeline:
            return await evaluate(
                self._settings,
                judged,
                self._index,
                measures=inputs.names_of("measures", measures),
                template=inputs.template_of(template) or self._template,
                transport=pipeline.transport,
            )

    @contextmanager
    def _running(self, mode: str | None = None) -> Iterator[Pipeline]:
        if self._opened is None:
            raise QdError("This AsyncMiddleware is closed. Use it in an `async with` block.")
        self._opened.check_mode("auto" if mode is None else inputs.text_of("mode", mode))
        with one_blas_thread:
            yield self._opened

    async def _request(
        self, pipeline: Pipeline, query: object, options: Json | None = None
    ) -> Request:
        if isinstance(query, Mapping):
            body = inputs.body_of("query", query)
        elif not isinstance(query, str):
            raise inputs.wrong("query", "a text or a search body", query)
        else:
            if self._template is None:
                self._template = await choose_template(None, pipeline.transport, self._index)
            body = self._template.render(query.encode(errors="replace").decode())
        return search_request(self._index, body | (options or {}))


def source_value(source: Any, field: str) -> Any:
    """The value of a field, whose name may be a dotted path. None if there is none."""
    if not isinstance(source, dict) or field in source:
        return source[field] if isinstance(source, dict) else None
    parent, _, rest = field.partition(".")
    return source_value(source.get(parent), rest)


def _size(size: object) -> Json:
    if size is None:
        return {}
    if isinstance(size, bool) or not hasattr(size, "__index__") or size.__index__() < 0:
        raise inputs.wrong("size", "a whole number", size)
    return {"size": size.__index__()}
