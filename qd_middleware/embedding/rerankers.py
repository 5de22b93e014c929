"""Scoring documents against a query: with a cross-encoder in this process, or with a service."""

import asyncio
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import aiohttp
import msgspec
import numpy as np

from qd_middleware.embedding.encoders import open_session
from qd_middleware.embedding.model_files import find_model
from qd_middleware.util.errors import QdError

_QUERY_TOKENS, _PAIR_TOKENS = 64, 256
_CHARACTERS = 1_300
"""Of each document. llama.cpp refuses a pair of over 512 tokens, unless it is told otherwise."""


class Reranker(Protocol):
    async def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """One score for each text, on any scale. Higher is better."""
        ...

    async def close(self) -> None: ...


class CrossEncoder:
    def __init__(self, model: str) -> None:
        try:
            self._tokenizer, self._session = open_session(find_model(model, None))
            self._inputs = [each.name for each in self._session.get_inputs()]
            if self._score("test", "test").size != 1:
                raise ValueError("it gives vectors, not one score for a pair of texts")
        except Exception as error:  # Three libraries, each with errors of its own.
            cause = str(error).strip().partition("\n")[0]
            raise QdError(f'Cannot load the reranker "{model}": {cause}') from error
        self._thread = ThreadPoolExecutor(1, "qd-rerank")

    async def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        abandoned = threading.Event()

        def work() -> list[float]:
            return [0.0 if abandoned.is_set() else self._score(query, t).item() for t in texts]

        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        finally:
            abandoned.set()  # After a missed deadline, the next search must not wait for this one.

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _score(self, query: str, text: str) -> np.ndarray:
        first, second = (
            list(self._tokenizer.encode(each[:_CHARACTERS].encode(errors="replace").decode()).ids)
            for each in (query, text)
        )
        # Each is [CLS] words [SEP], and the pair is [CLS] query [SEP] text [SEP].
        first = first[:-1][:_QUERY_TOKENS] + first[-1:]
        second = second[1:-1][: _PAIR_TOKENS - len(first) - 1] + second[-1:]
        ids = np.array([first + second], np.int64)
        types = (np.arange(ids.size) >= len(first)).astype(np.int64)[None]
        feed = {"input_ids": ids, "token_type_ids": types, "attention_mask": np.ones_like(ids)}
        return np.asarray(self._session.run(None, {name: feed[name] for name in self._inputs})[0])


class _Result(msgspec.Struct):
    index: int
    relevance_score: float


class _Results(msgspec.Struct):
    results: list[_Result]


class RerankService:
    """Calls the `/rerank` API that Cohere defined, and that Jina, vLLM and llama.cpp also serve."""

    def __init__(self, url: str, model: str | None) -> None:
        key = os.environ.get("QD_RERANK_KEY", "").strip()
        self._url, self._model = url, {"model": model} if model else {}
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            cookie_jar=aiohttp.DummyCookieJar(),
            raise_for_status=True,
        )

    async def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        documents = [text[:_CHARACTERS] or " " for text in texts]
        body = {**self._model, "query": query, "documents": documents, "top_n": len(documents)}
        try:
            async with self._session.post(self._url, json=body, allow_redirects=False) as reply:
                results = msgspec.json.decode(await reply.read(), type=_Results).results
            found = {result.index: result.relevance_score for result in results}
            return [found[place] for place in range(len(texts))]
        except (aiohttp.ClientError, ValueError, KeyError) as error:
            status = getattr(error, "status", type(error).__name__)
            raise QdError(f"The rerank service gave no scores ({status}).") from None

    async def close(self) -> None:
        await self._session.close()
