"""What a field's name suggests. A role that may only search cannot read the mapping."""

import re
from functools import lru_cache

_LABELS = """
    account acl category categories cat code country currency customer email exists exact group
    groups id ids index isbn keyword kind lang language level locale org organisation organization
    owner raw region role roles routing site sku slug state status tag tags tenant type user
    username uuid visibility workspace year
"""
_PROSE = """
    abstract all answer body content contents description headline message question search subject
    summary text title
"""
_LABEL_WORDS = frozenset(_LABELS.split())
_PROSE_WORDS = frozenset(_PROSE.split())
_COMPLETES = re.compile(r"autocomplete|edge|prefix|typeahead|_start$|\._\dgram$", re.I)
_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


def _parts(field: str) -> list[str]:
    return [part.lower() for part in _PARTS.findall(field)]


@lru_cache(maxsize=1024)
def is_label(field: str) -> bool:
    """True for names such as `status`, `tenantId` and `title.keyword`, which hold exact values."""
    return not _LABEL_WORDS.isdisjoint(_parts(field)[-1:])


@lru_cache(maxsize=1024)
def is_prose(field: str) -> bool:
    return "*" in field or field == "name" or not _PROSE_WORDS.isdisjoint(_parts(field))


@lru_cache(maxsize=1024)
def completes(field: str) -> bool:
    """True for fields that are indexed to match the beginnings of words."""
    return _COMPLETES.search(field) is not None
