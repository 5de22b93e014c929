"""The words of a pool of documents, as a matrix."""

from collections.abc import Sequence

import numpy as np
import xxhash
from numpy.typing import NDArray
from propcache.api import cached_property

from qd_middleware.cache.recent import Recent
from qd_middleware.language.words import STOP_WORDS, content_words, stem, words

_K1, _B = 1.2, 0.75
_LONGEST_CACHED = 1_000
_FOLDED = {ord(c): c.lower() if c.isalnum() or c == "'" else " " for c in map(chr, range(128))}


class _Codes(dict[str, int]):
    """A word's code is a hash of its stem, so no vocabulary has to be kept. Stop words are 0."""

    def __missing__(self, word: str) -> int:
        if len(self) > 200_000:
            self.clear()
        bare = word.strip("'")
        code = xxhash.xxh32_intdigest(stem(bare).encode()) if bare and bare not in STOP_WORDS else 0
        if len(word) < 40:
            self[word] = code
        return code


_codes = _Codes()
_sequences: Recent[int, NDArray[np.uint32]] = Recent(20_000)


def _split(text: str) -> list[str]:
    """As `words`, but for quotes left on. On ASCII it is five times quicker."""
    return text.translate(_FOLDED).split() if text.isascii() else words(text)


def encode(text: str) -> NDArray[np.uint32]:
    """The codes of a text's words."""
    key = xxhash.xxh3_128_intdigest(text.encode(errors="replace"))
    if (sequence := _sequences.get(key)) is None:
        sequence = np.array(list(map(_codes.__getitem__, _split(text))), dtype=np.uint32)
        if len(sequence) <= _LONGEST_CACHED:
            _sequences.put(key, sequence)
    return sequence


class Terms:
    """One row a document and one column a stem. Function words are left out."""

    def __init__(
        self, query: str, texts: Sequence[str], sequences: Sequence[NDArray[np.uint32]] = ()
    ) -> None:
        self._texts = texts
        sequences = sequences or [encode(text) for text in texts]
        every = np.concatenate([*sequences, np.zeros(0, np.uint32)])
        content = every != 0
        self.function_share = 1 - int(content.sum()) / max(len(every), 1)
        # Sorting each code together with its place is several times quicker than `np.unique`.
        codes = every[content].astype(np.uint64)
        keys = np.sort(codes << np.uint64(32) | np.arange(len(codes), dtype=np.uint64))
        ordered = (keys >> np.uint64(32)).astype(np.uint32)
        first = np.diff(ordered, prepend=np.uint32(0)) != 0
        self._vocabulary = ordered[first]
        self.columns = np.empty(len(codes), np.intp)
        self.columns[keys.astype(np.uint32)] = np.cumsum(first) - 1
        """`columns` and `rows` place every word of every document, in reading order."""
        self.rows = np.repeat(np.arange(len(texts)), [len(each) for each in sequences])[content]
        self.lengths = np.bincount(self.rows, minlength=len(texts))
        self.shape = (len(texts), len(self._vocabulary))
        self.query = [self.column(word) for word in content_words(query)]
        """The column of each query word, in order; None where no document has it."""

    def column(self, word: str) -> int | None:
        code = _codes[word]
        place = int(self._vocabulary.searchsorted(np.uint32(code)))
        return place if place < self.shape[1] and self._vocabulary[place] == code else None

    def spell(self, columns: Sequence[int]) -> list[str]:
        """Real words for some columns, each as the best-ranked document that has it spells it."""
        rows = {self.rows[np.argmax(self.columns == column)] for column in columns}
        spellings = {_codes[w]: w for row in sorted(rows)[::-1] for w in _split(self._texts[row])}
        return [spellings[code].strip("'") for code in self._vocabulary[list(columns)].tolist()]

    @cached_property
    def _cells(self) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
        cells, counts = np.unique(self.rows * self.shape[1] + self.columns, return_counts=True)
        return *np.divmod(cells, max(self.shape[1], 1)), counts

    def _matrix(self, values: NDArray[np.generic]) -> NDArray[np.float32]:
        matrix = np.zeros(self.shape, np.float32)
        matrix[self._cells[:2]] = values
        return matrix

    @cached_property
    def counts(self) -> NDArray[np.float32]:
        return self._matrix(self._cells[2])

    @cached_property
    def saturated(self) -> NDArray[np.float32]:
        """BM25's term-frequency part, from 0 to 1."""
        rows, _, counts = self._cells
        relative = self.lengths / max(self.lengths.mean(), 1)
        return self._matrix(counts / (counts + _K1 * (1 - _B + _B * relative[rows])))

    @cached_property
    def rarity(self) -> NDArray[np.float64]:
        """BM25's IDF within the pool. It serves feedback as well as the index's, at no search."""
        return np.log1p((self.shape[0] - self._holders + 0.5) / (self._holders + 0.5))

    @cached_property
    def _holders(self) -> NDArray[np.intp]:
        return np.bincount(self._cells[1], minlength=self.shape[1])

    @cached_property
    def similarities(self) -> NDArray[np.float64]:
        """TF-IDF cosines between documents. Zero on the diagonal."""
        rows, columns, counts = self._cells
        weights = np.log1p(counts) * self.rarity[columns]
        norms = np.sqrt(np.bincount(rows, weights**2, self.shape[0]))
        # Most terms are in one document only, and add nothing to any pair.
        shared = self._holders > 1
        kept = shared[columns]
        unit = np.zeros((self.shape[0], int(shared.sum())), np.float32)
        unit[rows[kept], (np.cumsum(shared) - 1)[columns[kept]]] = (weights / norms[rows])[kept]
        similarities = (unit @ unit.T).astype(np.float64)
        np.fill_diagonal(similarities, 0)
        return similarities

    @cached_property
    def query_columns(self) -> list[int]:
        return list(dict.fromkeys(column for column in self.query if column is not None))

    def language_model(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each term's probability in a weighted mixture of the documents."""
        shares = weights / np.maximum(self.lengths, 1)
        return np.bincount(self.columns, shares[self.rows], self.shape[1]).astype(np.float64)
