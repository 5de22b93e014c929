"""The files that hold some documents: a record for each, and a nearest-neighbour graph."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import xxhash
from numpy.typing import DTypeLike, NDArray
from propcache.api import cached_property

from qd_middleware.snapshot.corpus import TOPICS, Codes
from qd_middleware.snapshot.graph import open_graph

Records = NDArray[np.void]

RECORDS, WORDS, PASSAGES, IDS = "records", "words", "passages", "ids"
KEYS, KEY_ROWS, INDICES, GRAPH = "keys", "key-rows", "indices.json", "graph.usearch"


def record_type(dimensions: int) -> np.dtype[np.void]:
    """`words`, `passages` and `id` each give a start and an end in the file of that name."""
    return np.dtype(
        [
            ("words", "<i8", 2),
            ("passages", "<i8", 2),
            ("id", "<i8", 2),
            ("index", "<i4"),
            ("heading", "<i4"),  # How many of the words are the heading.
            ("hubness", "<f4"),
            ("vector", "i1", dimensions),
            ("topics", "i1", TOPICS),
        ]
    )


def document_key(id: str, text: str) -> int:
    """A record is found by this, so a hit whose text differs from the record's finds none."""
    return xxhash.xxh3_64_intdigest(f"{id}\0{text}".encode(errors="replace"))


def mapped(path: Path, kind: DTypeLike) -> NDArray[Any]:
    """An empty file cannot be mapped."""
    return np.asarray(np.memmap(path, kind, "r")) if path.stat().st_size else np.zeros(0, kind)


class Segment:
    """Memory-mapped, so that all workers share one copy."""

    def __init__(self, folder: Path, dimensions: int) -> None:
        self.records: Records = mapped(folder / RECORDS, record_type(dimensions))
        self._bytes = self.records.view(np.uint8).data
        self._words = mapped(folder / WORDS, "<u4")
        self._passages = mapped(folder / PASSAGES, "i1").reshape(-1, dimensions)
        self._indices = msgspec.json.decode((folder / INDICES).read_bytes(), type=list[str])
        self._ids = mapped(folder / IDS, "u1").data
        self._id_spans, self._index_numbers = self.records["id"], self.records["index"]
        self._word_spans, self._passage_spans = self.records["words"], self.records["passages"]
        self._keys = mapped(folder / KEYS, "<u8")
        self._key_rows = mapped(folder / KEY_ROWS, "<i8")
        self._graph = open_graph(folder / GRAPH)

    def row(self, key: int) -> int | None:
        place = int(self._keys.searchsorted(np.uint64(key)))
        found = place < len(self._keys) and self._keys[place] == key
        return int(self._key_rows[place]) if found else None

    def record(self, row: int) -> memoryview:
        size = self.records.itemsize
        return self._bytes[row * size : (row + 1) * size]

    def words(self, row: int) -> Codes:
        """A document's content words, in reading order."""
        return self._words[slice(*self._word_spans[row].tolist())]

    def passages(self, row: int) -> NDArray[np.int8]:
        return self._passages[slice(*self._passage_spans[row].tolist())]

    def name(self, row: int) -> tuple[str, str]:
        """A document's index and id."""
        start, end = self._id_spans[row].tolist()
        return self._indices[self._index_numbers[row]], str(self._ids[start:end], "utf-8")

    @cached_property
    def names(self) -> frozenset[tuple[str, str]]:
        """Of all its documents. Only the small segments that hold changes are asked."""
        return frozenset(map(self.name, range(len(self.records))))

    def nearest(self, vector: NDArray[np.int8], count: int) -> list[tuple[float, int]]:
        """Distances and rows, nearest first."""
        found = self._graph.search(vector, count, threads=1)
        return list(zip(found.distances.tolist(), found.keys.tolist(), strict=True))
