"""How common each word is in a language, from wordfreq's lists."""

import gzip
from array import array
from functools import cache

import msgpack
import numpy as np
import xxhash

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
        self._hashes, self._centibels = np.array(hashes)[order], np.array(centibels)[order]
        self.common.sort()

    def zipf(self, word: str) -> float:
        """The logarithm of its uses in a billion words: 7 for "the", and 0 if it is not listed."""
        plain = word.casefold().replace("’", "'").encode(errors="replace")
        code = np.uint64(xxhash.xxh3_64_intdigest(plain))
        place = int(self._hashes.searchsorted(code))
        listed = place < len(self._hashes) and self._hashes[place] == code
        return _zipf(int(self._centibels[place])) if listed else 0.0


def _zipf(centibels: int) -> float:
    return 9 - centibels / 100


frequencies = cache(Frequencies)
