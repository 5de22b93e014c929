"""Vectors of queries and documents, from the model that the settings name."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import xxhash
from numpy.typing import NDArray

from qd_middleware.config.embedder import EmbedderSettings
from qd_middleware.embedding.encoders import (
    Encoder,
    EndpointEncoder,
    Importance,
    OnnxEncoder,
    Vector,
    unit,
)
from qd_middleware.embedding.model_files import find_model
from qd_middleware.embedding.scale import CosineScale
from qd_middleware.util.errors import QdError
from qd_middleware.util.files import file_blocks

_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_PRESETS = {"multilingual": _MULTILINGUAL}
REVISIONS = {
    EmbedderSettings().model: "751bff37182d3f1213fa05d7196b954e230abad9",
    _MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
_CHARACTERS_PER_TOKEN = 12  # More than any prose has: it only spares tokenizing the rest.
_EXCERPTS = 3
_EXCERPT_SPACING = 8  # Characters of document per token embedded, before an excerpt is added.


@dataclass(frozen=True)
class Query:
    vector: Vector
    importance: Importance
    scale: CosineScale

    def cosines(self, documents: Vector) -> NDArray[np.float64]:
        """With each of some unit vectors, on the scale that weights and thresholds assume."""
        return self.scale.applied_to((documents @ self.vector).astype(np.float64))


class Embedder:
    """Its methods block, release the GIL while they do, and may run in several threads."""

    def __init__(self, settings: EmbedderSettings) -> None:
        if settings.model == "none":
            raise QdError('The embedder is turned off: embedder.model is "none".')
        model = _PRESETS.get(settings.model, settings.model)
        self.english_only = settings.reads_only_english
        self._tokens = settings.tokens
        try:
            files = None
            if not settings.endpoint:
                files = find_model(model, settings.revision or REVISIONS.get(model))
            self._encoder: Encoder = (
                OnnxEncoder(files) if files else EndpointEncoder(settings.endpoint or "", model)
            )
            declared = (files.query_prefix, files.document_prefix) if files else ("", "")
            chosen = settings.query_prefix, settings.document_prefix
            self._query_prefix, self._document_prefix = (
                default if own is None else own
                for own, default in zip(chosen, declared, strict=True)
            )
            self.scale = CosineScale.of(self._encoder, self._query_prefix, self._document_prefix)
            self.dimensions = len(self.document("test"))
        except Exception as error:  # Several libraries, each with errors of its own.
            cause = str(error).strip().partition("\n")[0]
            raise QdError(f'Cannot load the embedder "{settings.model}": {cause}') from error
        digest = xxhash.xxh3_64(f"{settings.tokens} {self._document_prefix}".encode())
        for block in file_blocks(files.onnx) if files else [f"{model} {self.dimensions}".encode()]:
            digest.update(block)
        if files and files.pooling != "mean":
            digest.update(files.pooling.encode())
        self.identity = digest.intdigest()
        """Equal for two embedders that give documents the same vectors."""
        self.concurrency = self._encoder.concurrency

    def key(self, text: str) -> bytes:
        """A digest of the model and the text, under which a document's vector is cached."""
        return xxhash.xxh3_128_digest(text.encode(errors="replace"), self.identity)

    def documents(self, texts: Sequence[str]) -> list[bytes]:
        """Each document's vector, one signed byte a dimension. `unpack` reads them.

        A long document is the mean of up to three excerpts, spread over it.
        """
        excerpts = [self._excerpts(text) for text in texts]
        every = [self._document_prefix + excerpt for each in excerpts for excerpt in each]
        vectors = iter(self._encoder.encode(every, self._tokens))
        return [pack(np.sum([*islice(vectors, len(each))], axis=0)) for each in excerpts]

    def document(self, text: str) -> bytes:
        return self.documents([text])[0]

    def opening(self, text: str, tokens: int) -> bytes:
        """The vector of a document's first tokens alone, which is quicker to make."""
        opening = self._document_prefix + text[: tokens * _CHARACTERS_PER_TOKEN]
        return pack(self._encoder.encode([opening], tokens)[0])

    def query(self, text: str) -> Query:
        return Query(*self._encoder.encode_query(self._query_prefix, text), self.scale)

    def _excerpts(self, text: str) -> list[str]:
        count = max(1, min(_EXCERPTS, len(text) // (self._tokens * _EXCERPT_SPACING)))
        starts = [0] + [text.find(" ", len(text) * n // count) + 1 for n in range(1, count)]
        return [text[start : start + self._tokens * _CHARACTERS_PER_TOKEN] for start in starts]


def quantized(vectors: Vector) -> NDArray[np.int8]:
    """A vector, or each row of a matrix, in signed bytes. Only its direction is kept."""
    largest = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), np.float32(1e-12))
    return np.asarray(np.round(vectors * (127 / largest)).astype(np.int8))


def pack(vector: Vector) -> bytes:
    return quantized(vector).tobytes()


def unpack(vectors: Sequence[bytes]) -> Vector:
    """A matrix with one unit-length row for each packed vector."""
    rows = np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)
    return unit(rows.astype(np.float32))
