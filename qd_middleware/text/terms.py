"""The words of a pool of documents, as a matrix."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
import xxhash
from numpy.typing import NDArray
from propcache.api import cached_property

from qd_middleware.text.language import Language
from qd_middleware.text.memo import Memo
from qd_middleware.text.words import words
from qd_middleware.util.ttl_cache import TTLCache

_K1, _B = 1.2, 0.75
_LONGEST_CACHED = 1_000
_FOLDED = "".join(c.lower() if c.isalnum() or c == "'" else " " for c in map(chr, range(128)))
_FOLDED_BYTES = _FOLDED.encode() + bytes(range(128, 256))


def _code(language: Language, word: str) -> int:
    """A hash of the word's stem, so no vocabulary is kept. Stop words are 0."""
    bare = word.strip("'")
    content = bare and bare not in language.stop_words
    return xxhash.xxh32_intdigest(language.stem(bare).encode()) if content else 0


@cache
def _codes(language: Language) -> Memo[str, int]:
    return Memo(partial(_code, language))


_sequences: TTLCache[tuple[Language, int], NDArray[np.uint32]] = TTLCache(20_000, megabytes=24)


def _split(text: str) -> list[str]:
    """Splits as `words` does, but several times faster, and leaves apostrophes on the ends."""
    pieces = text.encode(errors="replace").translate(_FOLDED_BYTES).decode().split()
    if text.isascii():
        return pieces
    return [word for piece in pieces for word in ((piece,) if piece.isascii() else words(piece))]


def encode(text: str, language: Language) -> NDArray[np.uint32]:
    """The codes of a text's words."""
    key = language, xxhash.xxh3_128_intdigest(text.encode(errors="replace"))
    if (sequence := _sequences.get(key)) is None:
        split = _split(text)
        sequence = np.fromiter(map(_codes(language).__getitem__, split), np.uint32, len(split))
        if len(sequence) <= _LONGEST_CACHED:
            _sequences.put(key, sequence)
    return sequence


def content_codes(text: str, language: Language) -> NDArray[np.uint32]:
    """The codes of a text's words, less its stop words."""
    codes = np.array([*map(_codes(language).__getitem__, _split(text))], np.uint32)
    return np.asarray(codes[codes != 0])


def bm25_tf(counts: NDArray[np.intp], relative_lengths: NDArray[np.float64]) -> NDArray[np.float64]:
    """BM25's term-frequency part, from 0 to 1."""
    return np.asarray(counts / (counts + _K1 * (1 - _B + _B * relative_lengths)))


class Terms:
    """A document-term matrix, with a column for each stem. Stop words are left out."""

    def __init__(
        self,
        query: str,
        texts: Sequence[str],
        language: Language,
        sequences: Sequence[NDArray[np.uint32]] = (),
    ) -> None:
        self._texts = texts
        self._codes = _codes(language)
        sequences = sequences or [encode(text, language) for text in texts]
        every = np.concatenate([*sequences, np.zeros(0, np.uint32)])
        sizes = np.fromiter(map(len, sequences), np.intp, len(texts))
        self._starts = np.cumsum(sizes) - sizes
        self._places = every.nonzero()[0]
        self.stop_share = 1 - len(self._places) / max(len(every), 1)
        self.rows = np.repeat(np.arange(len(texts)), sizes)[self._places]
        """`rows` and `columns` place every word of every document, in reading order."""
        self.lengths = np.diff(self._places.searchsorted(self._starts), append=len(self.rows))

        # One sort of each code together with its place gives the columns and the filled cells.
        keys = every[self._places].astype(np.uint64) << np.uint64(32)
        keys |= np.arange(len(keys), dtype=np.uint64)
        keys.sort()
        codes, order = keys >> np.uint64(32), keys.astype(np.uint32).astype(np.intp)
        rows, opens_column = self.rows[order], _changes(codes)
        columns, cells = opens_column.cumsum() - 1, (opens_column | _changes(rows)).nonzero()[0]
        self.columns = np.empty_like(order)
        self.columns[order] = columns
        self._vocabulary, self._firsts = codes[opens_column], order[opens_column]
        self._cells = rows[cells], columns[cells], np.diff(cells, append=len(order))
        self.shape = (len(texts), len(self._vocabulary))
        self.query = [self.column(word) for word in language.content_words(query)]
        """The column of each query word, in order; None where no document has it."""

    def column(self, word: str) -> int | None:
        code = self._codes[word]
        place = int(self._vocabulary.searchsorted(np.uint64(code)))
        return place if place < self.shape[1] and self._vocabulary[place] == code else None

    def spell(self, columns: Sequence[int]) -> list[str]:
        """Real words for some columns, each as the best-ranked document that has it spells it."""
        firsts = self._firsts[list(columns)]
        rows = self.rows[firsts].tolist()
        split = {row: _split(self._texts[row]) for row in set(rows)}
        places = (self._places[firsts] - self._starts[rows]).tolist()
        return [split[row][place].strip("'") for row, place in zip(rows, places, strict=True)]

    @cached_property
    def counts(self) -> NDArray[np.float32]:
        matrix = np.zeros(self.shape, np.float32)
        matrix[self._cells[:2]] = self._cells[2]
        return matrix

    @property
    def positions(self) -> NDArray[np.intp]:
        """Each word's place among its document's words, beside `rows` and `columns`."""
        starts = np.cumsum(self.lengths) - self.lengths
        return np.asarray(np.arange(len(self.rows)) - starts[self.rows])

    def bm25_tf(self, columns: Sequence[int]) -> NDArray[np.float64]:
        """BM25's term-frequency part, from 0 to 1, for some different columns."""
        cells, number = self._among(self._cells[1], columns)
        rows, counts = self._cells[0][cells], self._cells[2][cells]
        matrix = np.zeros((self.shape[0], len(columns)))
        matrix[rows, number] = bm25_tf(counts, self.lengths[rows] / max(self.lengths.mean(), 1))
        return matrix

    @cached_property
    def query_words(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where the query's words stand in reading order, and which of `query_columns` each is."""
        return self._among(self.columns, self.query_columns)

    def _among(
        self, found: NDArray[np.intp], wanted: Sequence[int]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        numbers = np.full(self.shape[1], -1)
        numbers[list(wanted)] = np.arange(len(wanted))
        places = (numbers >= 0)[found].nonzero()[0]
        return places, numbers[found[places]]

    def document_frequency(self, among: NDArray[np.bool_]) -> NDArray[np.intp]:
        """How many of some documents hold each term."""
        return np.bincount(self._cells[1][among[self._cells[0]]], minlength=self.shape[1])

    @cached_property
    def idf(self) -> NDArray[np.float64]:
        """BM25's IDF within the pool, which serves feedback as well as the index's does."""
        return np.log1p(
            (self.shape[0] - self._document_frequency + 0.5) / (self._document_frequency + 0.5)
        )

    @cached_property
    def _document_frequency(self) -> NDArray[np.intp]:
        return np.bincount(self._cells[1], minlength=self.shape[1])

    @cached_property
    def similarities(self) -> NDArray[np.float64]:
        """TF-IDF cosines between documents. Zero on the diagonal."""
        rows, columns, counts = self._cells
        weights = np.log1p(counts, dtype=np.float32) * self.idf[columns]
        norms = np.sqrt(np.bincount(rows, weights**2, self.shape[0])) + 1e-12
        # Most terms are in one document only, and add nothing to any pair: they go to row 0.
        shared = self._document_frequency > 1
        matrix = np.zeros((np.count_nonzero(shared) + 1, self.shape[0]), np.float32)
        matrix.ravel()[(shared.cumsum() * shared * self.shape[0])[columns] + rows] = weights
        similarities = (matrix[1:].T @ matrix[1:] / np.outer(norms, norms)).astype(np.float64)
        np.fill_diagonal(similarities, 0)
        return similarities

    @cached_property
    def query_columns(self) -> list[int]:
        return list(dict.fromkeys(column for column in self.query if column is not None))

    def language_model(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each term's probability in a weighted mixture of the documents."""
        rows, columns, counts = self._cells
        cells = (weights != 0)[rows].nonzero()[0]
        shares = (weights / np.maximum(self.lengths, 1))[rows[cells]] * counts[cells]
        return np.bincount(columns[cells], shares, self.shape[1]).astype(np.float64)


def _changes(values: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Which values differ from the one before. The first does."""
    changes = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes
