"""Whether an index's faceted searches are so slow that they should never be run twice."""

from collections import deque
from statistics import median

from qd_middleware.util.ttl_cache import TTLCache

_TIMES_KEPT = 8
_SLOWER = 4
"""A multiple of the probe's time. Past it, probing first delays a search by a quarter at most."""


class LatencyTracker:
    """The latest times of searches and probes, in seconds, by index expression."""

    def __init__(self) -> None:
        self._times: TTLCache[tuple[str, str], deque[float]] = TTLCache(2_000)

    def note_search(self, index: str, seconds: float) -> None:
        self._note((index, "search"), seconds)

    def note_probe(self, index: str, seconds: float) -> None:
        self._note((index, "probe"), seconds)

    def facets_are_slow(self, index: str) -> bool:
        searches, probes = (self._times.get((index, kind)) for kind in ("search", "probe"))
        if not (searches and probes) or len(searches) < _TIMES_KEPT:
            return False
        # Use the minimum latency, so that outliers do not flip the choice.
        return min(searches) > _SLOWER * median(probes)

    def _note(self, key: tuple[str, str], seconds: float) -> None:
        times = self._times.get(key) or deque(maxlen=_TIMES_KEPT)
        times.append(seconds)
        self._times.put(key, times)
