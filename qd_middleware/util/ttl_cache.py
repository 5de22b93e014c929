"""Caches in one process's memory, with limits in count and in bytes."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast

from qd_middleware.util.sizes import size_in_bytes

K = TypeVar("K")
V = TypeVar("V")
P = ParamSpec("P")

_ENTRY_BYTES = 200  # What the mapping itself spends on an entry.
_LONGEST_MEMOIZED = 256


class TTLCache(Generic[K, V]):
    """Keeps the most recently used entries, up to `size` and `megabytes`, for at most `seconds`.

    Strings, bytes, arrays, and tuples, frozen sets and structs of them are weighed. Other objects
    count only toward `size`.
    """

    def __init__(self, size: int, seconds: float = math.inf, megabytes: float = 8) -> None:
        self._size = size
        self._seconds = seconds
        self._most_bytes = megabytes * 2**20
        self._bytes = 0
        self._entries: OrderedDict[K, tuple[float, V, int]] = OrderedDict()

    def get(self, key: K) -> V | None:
        entry = self._entries.get(key)
        if entry is None or entry[0] < time.monotonic():
            return None
        self._entries.move_to_end(key)
        return entry[1]

    def put(self, key: K, value: V) -> None:
        entries, weight = self._entries, _ENTRY_BYTES + size_in_bytes(key) + size_in_bytes(value)
        if replaced := entries.pop(key, None):
            self._bytes -= replaced[2]
        if weight > self._most_bytes:
            return
        entries[key] = (time.monotonic() + self._seconds, value, weight)
        self._bytes += weight
        while entries and (len(entries) > self._size or self._bytes > self._most_bytes):
            self._bytes -= entries.popitem(last=False)[1][2]

    def clear(self) -> None:
        self._entries.clear()
        self._bytes = 0


def memoized_by_text(
    size: int,
) -> Callable[[Callable[Concatenate[str, P], V]], Callable[Concatenate[str, P], V]]:
    """An `lru_cache` for a function of a caller's text. Of long texts, it keeps only a few."""

    def decorate(function: Callable[Concatenate[str, P], V]) -> Callable[Concatenate[str, P], V]:
        short: Any = lru_cache(size)(function)
        long: Any = lru_cache(8)(function)

        def memoized(text: str, /, *args: P.args, **options: P.kwargs) -> V:
            cache = short if len(text) <= _LONGEST_MEMOIZED else long
            return cast(V, cache(text, *args, **options))

        return memoized

    return decorate
