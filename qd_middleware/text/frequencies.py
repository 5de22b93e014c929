"""How common each word is in a language, from wordfreq's lists."""

import gzip
from array import array
from bisect import bisect_left
from functools import cache

import msgpack
import numpy as np
import xxhash

from qd_middleware.text.memo import remembered

_LISTED_ZIPF = 3.0
"""Words at least this common are also kept as text, to be offered as guesses."""


class Frequencies:
    """wordfreq's own tables take up to 150 MB a language, so its list is streamed into hashes."""

    def __init__(self, code: str, size: str = "best") -> None:
        import wordfreq

        hashes, centibels = array("Q"), array("H")
        self.common: list[str] = []
        """In alphabetical order."""
        with gzip.open(wordfreq.available_languages(size)[code]) as file:
            lists = msgpack.Unpacker(file)
            length = lists.read_array_header()
            lists.skip()  # The format's header. Each later list is one centibel rarer.
            for rarity in range(length - 1):
                listed = lists.unpack()
                hashes.extend(xxhash.xxh3_64_intdigest(word.encode()) for word in listed)
                centibels.extend([rarity] * len(listed))
                if _zipf(rarity) >= _LISTED_ZIPF:
                    self.common += filter(str.isalpha, listed)
        order = np.argsort(hashes)
        self._hashes = array("Q", np.array(hashes)[order].tobytes())
        self._centibels = array("H", np.array(centibels)[order].tobytes())
        self.common.sort()
        self.zipf = remembered(self._looked_up)

    def _looked_up(self, word: str) -> float:
        """The logarithm of its uses in a billion words: 7 for "the", and 0 if it is not listed."""
        plain = word.casefold().replace("’", "'").encode(errors="replace")
        code = xxhash.xxh3_64_intdigest(plain)
        place = bisect_left(self._hashes, code)
        listed = place < len(self._hashes) and self._hashes[place] == code
        return _zipf(self._centibels[place]) if listed else 0.0


def _zipf(centibels: int) -> float:
    return 9 - centibels / 100


frequencies = cache(Frequencies)
