"""What turns a text into a vector: a model in this process, or a service."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import Any, Protocol

import msgspec
import numpy as np
import urllib3
from numpy.typing import NDArray

from qd_middleware.embedding.model_files import ModelFiles
from qd_middleware.text.words import words
from qd_middleware.util.errors import QdError

Vector = NDArray[np.float32]
Importance = Callable[[], dict[str, float]]
"""Works out how far each word pulls a query's vector its way. Key words pull furthest."""

_QUERY_TOKENS = 128
_CHARACTERS_PER_TOKEN = 4
"""In English prose. An endpoint's tokenizer is unknown, so its texts are cut by characters."""
_TIMEOUT_SECONDS = 30
_CONNECTIONS = 8


class EmbedderFault(QdError):
    """The embeddings endpoint gave no vectors just now."""


class Encoder(Protocol):
    """Its methods block, release the GIL while they do, and may run in several threads."""

    concurrency: int
    """How many queries it is worth encoding at once."""

    def encode(self, texts: Sequence[str], tokens: int) -> list[Vector]:
        """A unit vector for the first `tokens` tokens of each text."""

    def encode_query(self, prefix: str, text: str) -> tuple[Vector, Importance]:
        """A unit vector, and its words' importance, which is empty if it cannot be known."""


def unit(vectors: Vector) -> Vector:
    """A vector, or each row of a matrix, at length one. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return np.asarray(vectors / (lengths[..., None] + np.float32(1e-12)))


def open_session(files: ModelFiles) -> tuple[Any, Any]:
    """A model's tokenizer, and a session that runs it on one core."""
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    tokenizer = Tokenizer.from_file(files.tokenizer)
    tokenizer.padding = tokenizer.truncation = None
    session = onnxruntime.InferenceSession(files.onnx, options, providers=["CPUExecutionProvider"])
    return tokenizer.compile(), session


class OnnxEncoder:
    concurrency = 1

    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        self._tokenizer, self._session = open_session(files)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, texts: Sequence[str], tokens: int) -> list[Vector]:
        return [self._pooled(self._states(self._ids(text, tokens))) for text in texts]

    def encode_query(self, prefix: str, text: str) -> tuple[Vector, Importance]:
        ids = self._ids(prefix + text, _QUERY_TOKENS)
        states = self._states(ids)
        return self._pooled(states), partial(self._importance, text, ids, states)

    def _importance(self, text: str, ids: list[int], states: Vector) -> dict[str, float]:
        shares = np.maximum(states @ self._pooled(states), 0).tolist()
        importance, place = {}, 0
        for word in words(text)[:_QUERY_TOKENS] if len(shares) == len(ids) else ():
            pieces = list(self._tokenizer.encode(word, add_special_tokens=False).ids)
            places = range(place, len(ids))
            found = next((at for at in places if ids[at : at + len(pieces)] == pieces), None)
            if pieces and found is not None:
                place = found + len(pieces)
                importance[word] = fmean(shares[found:place])
        return importance

    def _ids(self, text: str, tokens: int) -> list[int]:
        ids = list(self._tokenizer.encode(text.encode(errors="replace").decode()).ids)
        return ids[:-1][: min(tokens, self._files.most_tokens or tokens) - 1] + ids[-1:]

    def _states(self, ids: list[int]) -> Vector:
        # One text a run: a quantized model scales by batch, so neighbours would change a vector.
        row = np.array([ids], dtype=np.int64)
        feed = {
            "input_ids": row,
            "attention_mask": np.ones_like(row),
            "token_type_ids": np.zeros_like(row),
        }
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        return np.atleast_2d(np.asarray(states, dtype=np.float32))

    def _pooled(self, states: Vector) -> Vector:
        return unit(states[0] if self._files.pooling == "cls" else states.mean(axis=0))


class _Embedding(msgspec.Struct):
    index: int
    embedding: list[float]


class _Embeddings(msgspec.Struct):
    data: list[_Embedding]


class EndpointEncoder:
    """Calls OpenAI's embeddings API, with the key in `QD_EMBEDDER_KEY` if there is one."""

    concurrency = _CONNECTIONS

    def __init__(self, url: str, model: str) -> None:
        key = os.environ.get("QD_EMBEDDER_KEY", "").strip()
        self._url, self._model = url, model
        self._connections = urllib3.PoolManager(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            maxsize=_CONNECTIONS,
            retries=False,
            timeout=_TIMEOUT_SECONDS,
        )

    def encode(self, texts: Sequence[str], tokens: int) -> list[Vector]:
        cut = [text[: tokens * _CHARACTERS_PER_TOKEN] or " " for text in texts]
        try:
            body = {"model": self._model, "input": cut}
            reply = self._connections.request("POST", self._url, json=body)
            if reply.status != 200:
                raise EmbedderFault(f"embedder.endpoint answered {reply.status}.")
            found = msgspec.json.decode(reply.data, type=_Embeddings).data
            found.sort(key=lambda each: each.index)
            vectors = np.array([each.embedding for each in found], np.float32)
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise EmbedderFault(f"embedder.endpoint gave no embeddings: {error}.") from error
        if len(vectors) != len(texts):
            raise EmbedderFault(
                f"embedder.endpoint gave {len(vectors)} vectors for {len(texts)} texts."
            )
        return list(unit(vectors))

    def encode_query(self, prefix: str, text: str) -> tuple[Vector, Importance]:
        return self.encode([prefix + text], _QUERY_TOKENS)[0], dict
