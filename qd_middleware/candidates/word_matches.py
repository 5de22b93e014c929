"""Where a query's words stand in some documents of the snapshot."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qd_middleware.snapshot.corpus import Codes
from qd_middleware.snapshot.snapshot import Entries
from qd_middleware.text.terms import bm25_tf

_SIEVE = 4096
"""Codes are hashes, so their last bits rule out nearly every word that is not the query's."""


def occurrences(words: Codes, text: Codes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where some sorted words stand in a text, and which of them each is. `np.isin` is slower."""
    sieve = np.zeros(_SIEVE, bool)
    sieve[words & (_SIEVE - 1)] = True
    found = sieve.take(text & (_SIEVE - 1)).nonzero()[0]
    codes = text[found]
    which = words.searchsorted(codes)
    same = words.take(which, mode="clip") == codes
    return found[same], which[same]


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
        found, which = occurrences(words, entries.words)
        ends = entries.lengths.cumsum()
        rows, shape = ends.searchsorted(found, "right"), (len(ends), len(words))
        counts = np.bincount(rows * len(words) + which, minlength=shape[0] * shape[1])
        places = found - (ends - entries.lengths)[rows]
        return cls(rows, places, which, entries.lengths, counts.reshape(shape))

    def bm25(self, weights: NDArray[np.float64], mean_length: float) -> NDArray[np.float64]:
        return bm25_tf(self.counts, self.lengths[:, None] / mean_length) @ weights

    def within(self, opening: int) -> NDArray[np.bool_]:
        """Which words each document has among so many of its first."""
        early = self.places < opening
        seen = np.zeros(self.counts.shape, bool)
        seen[self.rows[early], self.which[early]] = True
        return seen
