"""How much memory a value takes, for the caches that have a limit in bytes."""

import sys

import msgspec

_FLAT, _NESTED = {str, int, float, bool}, (tuple, frozenset)


def size_in_bytes(value: object) -> int:
    """Tuples, frozen sets and structs count with their contents. Other containers count without."""
    if type(value) in _FLAT:
        return value.__sizeof__()
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.astuple(value)
    inside = sum(map(size_in_bytes, value)) if isinstance(value, _NESTED) else 0
    return sys.getsizeof(value) + inside
