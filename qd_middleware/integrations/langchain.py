"""A LangChain retriever. It needs `langchain-core`."""

import asyncio

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from qd_middleware.api.asynchronous import AsyncMiddleware, Result, source_value
from qd_middleware.api.synchronous import Middleware
from qd_middleware.util.errors import QdError


class QdRetriever(BaseRetriever):
    """Each document's metadata has the rest of `_source`, the score, and the decision as `qd`."""

    middleware: Middleware | AsyncMiddleware
    k: int = 4
    content_field: str = "text"
    mode: str | None = None

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, k: int | None = None
    ) -> list[Document]:
        if isinstance(self.middleware, AsyncMiddleware):
            raise QdError("With an AsyncMiddleware, call ainvoke.")
        return self._documents(self.middleware.search(query, mode=self.mode, size=k or self.k))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, k: int | None = None
    ) -> list[Document]:
        middleware, size = self.middleware, k or self.k
        if isinstance(middleware, AsyncMiddleware):
            return self._documents(await middleware.search(query, mode=self.mode, size=size))
        result = await asyncio.to_thread(middleware.search, query, mode=self.mode, size=size)
        return self._documents(result)

    def _documents(self, result: Result) -> list[Document]:
        hits = result.response["hits"]["hits"]
        contents = [source_value(hit.get("_source"), self.content_field) for hit in hits]
        if hits and not any(isinstance(content, str) for content in contents):
            raise QdError(f'No hit has text in "{self.content_field}". Set content_field.')
        return [
            Document(
                content if isinstance(content, str) else "",
                id=hit["_id"],
                metadata={k: v for k, v in hit["_source"].items() if k != self.content_field}
                | {"score": hit["_score"], "qd": result.summary},
            )
            for hit, content in zip(hits, contents, strict=True)
        ]
