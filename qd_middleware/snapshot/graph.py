"""The nearest-neighbour graph (HNSW), over each document's meaning and topics together."""

from pathlib import Path

import numpy as np

# USearch loads a library into the global namespace, and ONNX Runtime crashes if it loads later.
import onnxruntime  # noqa: F401
from numpy.typing import NDArray
from usearch.index import Index

from qd_middleware.embedding.embedder import quantized
from qd_middleware.embedding.encoders import Vector
from qd_middleware.snapshot.corpus import TOPICS

_TOPIC_WEIGHT = np.float32(0.7)
"""In the graph, a match of topics counts for half as much as one of meaning: 0.7 squared."""
_EXPANSION = 64
"""How widely the graph is searched for a new document's links."""


def graph_vectors(meaning: Vector, topics: Vector) -> NDArray[np.int8]:
    """What the graph holds for documents, and is asked for queries."""
    return quantized(np.concatenate([meaning, _TOPIC_WEIGHT * topics], axis=-1))


def new_graph(dimensions: int) -> Index:
    width = dimensions + TOPICS
    return Index(ndim=width, dtype="i8", expansion_add=_EXPANSION, enable_key_lookups=False)


def open_graph(path: Path) -> Index:
    graph = Index.restore(path, view=True, enable_key_lookups=False)
    if graph is None:
        raise ValueError(f"{path.name} is from another version of USearch")
    return graph
