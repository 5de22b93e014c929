"""The `[cache]` table of qd.toml."""

from typing import Annotated

import msgspec


class CacheSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str | None = None
    """A Valkey or Redis server that replicas share. By default, the state folder holds it."""
    decision_seconds: Annotated[float, msgspec.Meta(gt=0)] = 300
    """How long later pages follow a decision. Reading a later page starts the time again."""
