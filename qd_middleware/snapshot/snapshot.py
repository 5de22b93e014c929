"""A published snapshot: looking documents up in it, and finding the nearest ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from qd_middleware.embedding.embedder import Query
from qd_middleware.embedding.encoders import Vector, unit
from qd_middleware.snapshot.corpus import TOPICS, Codes, Corpus
from qd_middleware.snapshot.graph import graph_vectors
from qd_middleware.snapshot.manifest import MANIFEST, Manifest
from qd_middleware.snapshot.segment import Segment, document_key


class Address(NamedTuple):
    segment: int
    row: int


@dataclass(frozen=True)
class Entries:
    """What the snapshot holds about some documents. Vectors have unit length."""

    vectors: Vector
    topics: Vector
    hubness: Vector
    words: Codes
    """The content words of one document after another."""
    lengths: NDArray[np.intp]
    heading_lengths: NDArray[np.int32]
    passages: Vector
    """The passages of one document after another."""
    passage_counts: NDArray[np.intp]

    def best_cosines(self, query: Query) -> NDArray[np.float64]:
        """Of each document's best passage. A short document is its own passage."""
        counts, best = self.passage_counts, query.cosines(self.vectors)
        if (long := counts > 0).any():
            starts = (counts.cumsum() - counts)[long]
            best[long] = np.maximum.reduceat(query.cosines(self.passages), starts)
        return best


class Snapshot:
    """It may lag the cluster, and it holds documents that a given caller may not see."""

    def __init__(self, manifest: Manifest, corpus: Corpus, segments: Sequence[Segment]) -> None:
        self.manifest = manifest
        self.corpus = corpus
        self.segments = segments
        self._newest_segment = {
            name: number for number, each in enumerate(segments) if number for name in each.names
        }

    @classmethod
    def open(cls, folder: Path, earlier: "Snapshot | None" = None) -> Self:
        """Raises `OSError` or `ValueError`. Parts that `earlier` has open are not checked again."""
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
        if earlier and earlier.manifest.corpus == manifest.corpus:
            names = (part.name for part in earlier.manifest.segments)
            corpus, opened = earlier.corpus, dict(zip(names, earlier.segments, strict=True))
        else:
            corpus, opened = Corpus.open(manifest.corpus.verified(folder)), {}
        segments = [
            opened.get(part.name) or Segment(part.verified(folder), len(corpus.centre))
            for part in manifest.segments
        ]
        return cls(manifest, corpus, segments)

    @property
    def size(self) -> int:
        """The number of records, including those that a change has replaced."""
        return sum(len(segment.records) for segment in self.segments)

    def find(self, index: str, id: str, text: str) -> Address | None:
        """None if the document is new, has changed, or shows this caller other text."""
        number = self._newest_segment.get((index, id), 0)
        row = self.segments[number].row(document_key(id, text))
        return None if row is None else Address(number, row)

    def name(self, address: Address) -> tuple[str, str]:
        """A document's index and id."""
        return self.segments[address.segment].name(address.row)

    def nearest(self, meaning: Vector, topics: Vector | None, count: int) -> list[Address]:
        vector = graph_vectors(meaning, np.zeros(TOPICS, np.float32) if topics is None else topics)
        if len(self.segments) == 1:
            return [Address(0, row) for _, row in self.segments[0].nearest(vector, count)]
        found = sorted(
            (distance, Address(number, row))
            for number, segment in enumerate(self.segments)
            for distance, row in segment.nearest(vector, count)
        )
        return [address for _, address in found if self._is_current(address)][:count]

    def _is_current(self, address: Address) -> bool:
        return self._newest_segment.get(self.name(address), 0) == address.segment

    def words(self, addresses: Sequence[Address]) -> Codes:
        """The content words of one document after another."""
        return np.concatenate([self.segments[number].words(row) for number, row in addresses])

    def entries(self, addresses: Sequence[Address]) -> Entries:
        """There must be at least one address."""
        rows = [(self.segments[number], row) for number, row in addresses]
        packed = b"".join([segment.record(row) for segment, row in rows])
        records = np.frombuffer(packed, self.segments[0].records.dtype)
        counts = records["passages"][:, 1] - records["passages"][:, 0]
        long = [segment.passages(row) for segment, row in compress(rows, counts.tolist())]
        passages = np.concatenate([records["vector"][:0], *long])
        return Entries(
            unit(records["vector"].astype(np.float32)),
            unit(records["topics"].astype(np.float32)),
            records["hubness"],
            self.words(addresses),
            records["words"][:, 1] - records["words"][:, 0],
            records["heading"],
            unit(passages.astype(np.float32)),
            counts,
        )
