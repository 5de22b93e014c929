"""What limits both ways of widening a search: spelling and relaxation."""

from functools import lru_cache
from typing import TYPE_CHECKING

from qd_middleware.language.words import words
from qd_middleware.settings import IndexSettings

if TYPE_CHECKING:
    from qd_middleware.routing.case import Case


async def has_few_hits(case: "Case") -> bool:
    few = case.settings.few_hits
    # Scores that are already at hand can settle it without a search.
    return len(case.ranking) < few and await case.matches() < few


def protected_words(settings: IndexSettings) -> frozenset[str]:
    """Those that are never corrected or dropped, in lower case."""
    return _split(settings.protected_words)


@lru_cache(maxsize=64)
def _split(entries: tuple[str, ...]) -> frozenset[str]:
    return frozenset(word for entry in entries for word in words(entry))
