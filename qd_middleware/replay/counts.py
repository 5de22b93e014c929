"""How often a query was made, in the files that say so."""

import re
from collections.abc import Iterable
from contextlib import suppress

from qd_middleware.datasets.delimited import find_name, parse_number
from qd_middleware.replay.entries import BadLine
from qd_middleware.util.errors import QdError

_NAMES = (
    *("count", "frequency", "freq", "searches", "total_searches", "total_unique_searches"),
    *("unique_searches", "number_of_searches", "num_searches", "search_count", "query_count"),
    *("event_count", "doc_count", "search_volume", "volume", "occurrences", "times", "cnt"),
)
_MAX_COUNT = 10**12


def find_count(names: Iterable[str]) -> int | None:
    """The position of the column or key that holds the counts."""
    return find_name(names, _NAMES)


def parse_count(cell: str) -> int:
    """A count is a whole number, so a mark before three digits separates thousands."""
    with suppress(QdError):
        count = parse_number(re.sub(r"[\s,.'’](?=\d{3}\b)", "", cell), "")
        if count.is_integer() and 1 <= count <= _MAX_COUNT:
            return int(count)
    raise BadLine("the count is not a whole number above 0")
