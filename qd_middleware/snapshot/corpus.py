"""What is fitted to an index's documents, without judgments."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qd_middleware.embedding.encoders import Vector, unit

Codes = NDArray[np.uint32]
"""Words, each as the code of its stem."""

TOPICS = 128
"""The dimensions of latent semantic analysis (Deerwester et al. 1990)."""


@dataclass(frozen=True)
class Corpus:
    """Each field is a file of its own name."""

    vocabulary: Codes
    """Sorted. The first is 0, which stands for every word that no document holds."""
    idf: Vector
    """BM25's, for each word of the vocabulary."""
    topic_rows: NDArray[np.int32]
    """Each word's row of `topics`. Row 0 is all zeros, for the rarest words."""
    topics: Vector
    centre: Vector
    whitening: Vector
    landmarks: Vector
    """A sample of whitened documents. A hub is a document that is close to many of them."""
    mean_length: NDArray[np.float64]
    """In content words."""
    word_vectors: NDArray[np.int8]
    """For each row of `topics`, the direction in which the word moves a whitened document."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        """A snapshot that was built without word vectors opens with zeros in their place."""
        paths = {field.name: folder / f"{field.name}.npy" for field in fields(cls)}
        if not paths["word_vectors"].exists():
            del paths["word_vectors"]
        arrays = {name: np.asarray(np.load(path, mmap_mode="r")) for name, path in paths.items()}
        shape = len(arrays["topics"]), len(arrays["centre"])
        arrays.setdefault("word_vectors", np.broadcast_to(np.int8(0), shape))
        return cls(**arrays)

    def save(self, folder: Path) -> None:
        for field in fields(self):
            np.save(folder / f"{field.name}.npy", getattr(self, field.name))

    def places(self, codes: Codes) -> NDArray[np.intp]:
        """Where each word is in the vocabulary."""
        places = np.minimum(self.vocabulary.searchsorted(codes), len(self.vocabulary) - 1)
        return np.where(self.vocabulary[places] == codes, places, 0)

    def topics_of(self, words: Codes, counts: NDArray[np.intp]) -> Vector:
        """The unit LSA vector of a text that holds some different words so many times."""
        places = self.places(words)
        weights = np.log1p(counts, dtype=np.float32) * self.idf[places]
        return unit(weights @ self.topics[self.topic_rows[places]])

    def whitened(self, vectors: Vector) -> Vector:
        """Unit vectors in which what the index's documents have in common counts for less."""
        return unit((vectors - self.centre) @ self.whitening)

    def specificity(self, vector: Vector) -> float:
        """Below zero for a vector that points along the documents' main directions."""
        length = np.linalg.norm(unit(vector - self.centre) @ self.whitening)
        return float(np.log(max(length * np.sqrt(len(vector)) / self._whitening_norm, 1e-3)))

    @cached_property
    def _whitening_norm(self) -> float:
        return float(np.linalg.norm(self.whitening))
