"""Sentence embeddings from an ONNX model, on one core."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import xxhash
from numpy.typing import NDArray

from qd_middleware.config.settings import EmbedderSettings
from qd_middleware.text.words import words
from qd_middleware.util.errors import QdError

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_QUERY_TOKENS = 128
_CHARACTERS_PER_TOKEN = 12  # More than any prose has: it only spares tokenizing the rest.
_PASSAGES = 3
_PASSAGE_SPACING = 8  # Characters of document per token embedded, before a passage is added.


@dataclass(frozen=True)
class Query:
    vector: NDArray[np.float32]
    importance: dict[str, float]
    """How far each word pulls the vector its way. Key words pull furthest."""


class Embedder:
    """Its methods block, release the GIL while they do, and may run in several threads."""

    def __init__(self, settings: EmbedderSettings) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self._settings = settings
        self.english_only = settings.english_only
        if settings.model == "none":
            raise QdError('The embedder is turned off: embedder.model is "none".')
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            weights = _find(settings.model, _WEIGHTS)
            tokenizer = Tokenizer.from_file(_find(settings.model, ["tokenizer.json"]))
            tokenizer.padding = tokenizer.truncation = None
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(
                weights, options, providers=["CPUExecutionProvider"]
            )
            self._inputs = [each.name for each in self._session.get_inputs()]
            self.dimensions = len(self.document("test"))
        except Exception as error:  # Three libraries, each with errors of its own.
            cause = str(error).strip().partition("\n")[0]
            raise QdError(f'Cannot load the embedder "{settings.model}": {cause}') from error
        identity = xxhash.xxh3_64(f"{settings.tokens} {settings.document_prefix}".encode())
        identity.update(weights.read_bytes())
        self._seed = identity.intdigest()

    def key(self, text: str) -> bytes:
        """A digest of the model and the text, under which a document's vector is cached."""
        return xxhash.xxh3_128_digest(text.encode(errors="replace"), self._seed)

    def document(self, text: str, opening: int | None = None) -> bytes:
        """A document's vector, one signed byte a dimension. `unpack` reads it.

        A long document is the mean of up to three passages, spread over it. With `opening`, only
        that many tokens are read.
        """
        tokens = opening or self._settings.tokens
        prefix = self._settings.document_prefix
        count = 1 if opening else max(1, min(_PASSAGES, len(text) // (tokens * _PASSAGE_SPACING)))
        starts = [0] + [text.find(" ", len(text) * n // count) + 1 for n in range(1, count)]
        heads = (text[start : start + tokens * _CHARACTERS_PER_TOKEN] for start in starts)
        vectors = [_unit(self._states(self._ids(prefix + head, tokens)).mean(0)) for head in heads]
        return pack(np.sum(vectors, axis=0))

    def query(self, text: str) -> Query:
        ids = self._ids(self._settings.query_prefix + text, _QUERY_TOKENS)
        states = self._states(ids)
        vector = _unit(states.mean(axis=0))
        shares = np.maximum(states @ vector, 0).tolist()
        importance, place = {}, 0
        asked = words(text)[:_QUERY_TOKENS]
        for word in asked if len(shares) == len(ids) else ():
            pieces = list(self._tokenizer.encode(word, add_special_tokens=False).ids)
            places = range(place, len(ids))
            found = next((at for at in places if ids[at : at + len(pieces)] == pieces), None)
            if pieces and found is not None:
                place = found + len(pieces)
                importance[word] = fmean(shares[found:place])
        return Query(vector, importance)

    def _ids(self, text: str, tokens: int) -> list[int]:
        ids = list(self._tokenizer.encode(text.encode(errors="replace").decode()).ids)
        return ids[:-1][: tokens - 1] + ids[-1:]

    def _states(self, ids: list[int]) -> NDArray[np.float32]:
        # One text a run: a quantized model scales by batch, so neighbours would change a vector.
        row = np.array([ids], dtype=np.int64)
        feed = {
            "input_ids": row,
            "attention_mask": np.ones_like(row),
            "token_type_ids": np.zeros_like(row),
        }
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        return np.atleast_2d(np.asarray(states, dtype=np.float32))


def _unit(vector: NDArray[np.float32]) -> NDArray[np.float32]:
    return vector / np.float32(np.linalg.norm(vector))


def pack(vector: NDArray[np.float32]) -> bytes:
    return bytes(np.round(vector * (127 / np.abs(vector).max())).astype(np.int8).tobytes())


def unpack(vectors: Sequence[bytes]) -> NDArray[np.float32]:
    """A matrix with one unit-length row for each packed vector."""
    rows = np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1).astype(np.float32)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1e-9
    return rows


def _find(model: str, names: Sequence[str]) -> Path:
    """The first of `names` in a folder, else in the download cache, else on the hub."""
    folder = Path(model).expanduser()
    if folder.is_dir() or model.startswith(("/", ".", "~")):
        if found := next((folder / name for name in names if (folder / name).is_file()), None):
            return found
        raise FileNotFoundError(f"the folder has no {' or '.join(names)}")

    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    for name in names:
        if isinstance(cached := try_to_load_from_cache(model, name), str):
            return Path(cached)
    for name in names[:2]:
        try:
            return Path(hf_hub_download(model, name))
        except EntryNotFoundError:
            continue
    raise FileNotFoundError(f"could not download {names[0]}. Name a folder that holds the model.")
