"""What limits both ways of widening a search: spelling and relaxation."""

from functools import lru_cache

from qd_middleware.config.settings import IndexSettings
from qd_middleware.routing.case import Case
from qd_middleware.text.languages import LANGUAGES
from qd_middleware.text.synonyms import rules
from qd_middleware.text.written_forms import TOKEN
from qd_middleware.util.errors import QdError

_CLAUSES = 450
"""Under half of the 1,024 that engines allow, to leave room for the other half of a query."""


def affordable(case: Case, most: int, clauses_each: int = 1) -> int:
    """How many words, or the like, a side request can hold when many fields are searched."""
    return max(1, min(most, _CLAUSES // (clauses_each * case.search.queries.clauses_per_word)))


def protected_words(settings: IndexSettings) -> frozenset[str]:
    """The words that are never corrected, in lower case."""
    return _split(settings.protected_words)


@lru_cache(maxsize=64)
def _split(entries: tuple[str, ...]) -> frozenset[str]:
    return frozenset(word for entry in entries for word in TOKEN.findall(entry.lower()))


def check_text_settings(index: str, settings: IndexSettings) -> None:
    if settings.language and settings.language not in LANGUAGES:
        raise QdError(
            f'[index."{index}"]: the language "{settings.language}" is unknown. '
            f"Choose from {', '.join(LANGUAGES)}."
        )
    for name in ("synonyms", "forbidden_replacements"):
        try:
            rules(getattr(settings, name))
        except ValueError as error:
            raise QdError(f'[index."{index}"]: in {name}, {error}.') from None
