"""Where a query's words stand in some documents of the snapshot."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qd_middleware.snapshot.corpus import Codes
from qd_middleware.snapshot.snapshot import Entries
from qd_middleware.text.terms import bm25_tf


@dataclass(frozen=True)
class WordMatches:
    """`rows`, `places` and `which` have a value for each occurrence, in reading order."""

    rows: NDArray[np.intp]
    places: NDArray[np.intp]
    """Among the content words of the document."""
    which: NDArray[np.intp]
    """Which of the query's different words it is."""
    lengths: NDArray[np.intp]
    counts: NDArray[np.intp]
    """A row for each document, and a column for each of the query's different words."""

    @classmethod
    def of(cls, words: Codes, entries: Entries) -> Self:
        """`words` is sorted, and has no word twice."""
        found = np.flatnonzero(np.isin(entries.words, words))
        which, ends = words.searchsorted(entries.words[found]), entries.lengths.cumsum()
        rows, shape = ends.searchsorted(found, "right"), (len(ends), len(words))
        counts = np.bincount(rows * len(words) + which, minlength=shape[0] * shape[1])
        places = found - (ends - entries.lengths)[rows]
        return cls(rows, places, which, entries.lengths, counts.reshape(shape))

    def bm25(self, weights: NDArray[np.float64], mean_length: float) -> NDArray[np.float64]:
        return bm25_tf(self.counts, self.lengths[:, None] / mean_length) @ weights

    def within(self, opening: NDArray[np.integer] | int) -> NDArray[np.bool_]:
        """Which words each document has among so many of its first."""
        early = self.places < np.broadcast_to(opening, self.lengths.shape)[self.rows]
        seen = np.zeros(self.counts.shape, bool)
        seen[self.rows[early], self.which[early]] = True
        return seen
