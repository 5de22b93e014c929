"""The `[cache]` table of qd.toml."""

from typing import Annotated

import msgspec


class CacheSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str | None = None
    """A Valkey or Redis server that replicas share. By default, the state folder holds it."""
    timeout_ms: Annotated[float, msgspec.Meta(gt=0)] = 50
    """How long a search waits for that server before it goes on without it."""
    decision_seconds: Annotated[float, msgspec.Meta(gt=0, le=604_800)] = 300
    """How long later pages follow a decision. First pages reuse it for half of that."""
    trace_headers: tuple[str, ...] = ()
    """Headers that change with each request and pick no tenant. Cache keys leave them out."""
    vectors_mb: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 1024
    """Room for vectors in the state folder; the oldest make way. A megabyte holds about 2,000."""
    decisions_mb: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 512
    """Room for decisions in the state folder, likewise."""
    cluster: bool = False
    """The server is one node of a cluster, from which the others are learned."""
