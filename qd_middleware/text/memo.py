"""Remembering what was worked out about single words, within one budget of bytes."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar
from weakref import ref

from qd_middleware.util.sizes import size_in_bytes

K = TypeVar("K")
V = TypeVar("V")

MOST_BYTES = 32 * 2**20
"""For all the memos of a process together."""
_ENTRY_BYTES = 64  # What a dictionary itself spends on an entry.


class Memo(dict[K, V]):
    """A pure function's results, at the speed of a dictionary. All are forgotten at the limit.

    Whoever finds a result would have computed it, so callers can share a memo.
    """

    _bytes: ClassVar[int] = 0
    _every: ClassVar["dict[int, ref[Memo[Any, Any]]]"] = {}

    def __init__(self, function: Callable[[K], V]) -> None:
        self._function, every, key = function, Memo._every, id(self)
        every[key] = ref(self, lambda _: every.pop(key, None))

    def __missing__(self, key: K) -> V:
        value = self._function(key)
        weight = _ENTRY_BYTES + size_in_bytes(key) + size_in_bytes(value)
        if Memo._bytes + weight > MOST_BYTES:
            Memo._bytes = 0
            for each in Memo._every.copy().values():
                if memo := each():
                    memo.clear()
        Memo._bytes += weight
        self[key] = value
        return value


def remembered(function: Callable[[K], V]) -> Callable[[K], V]:
    return Memo(function).__getitem__
