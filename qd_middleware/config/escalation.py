"""The `[index.NAME.escalation]` table of qd.toml."""

from typing import Annotated

import msgspec


class EscalationSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    reranker: str | None = None
    """A cross-encoder's name or folder; with `endpoint`, the name that the service knows it by."""
    endpoint: str | None = None
    """The URL of a `/rerank` service. Its key, if it needs one, is in `QD_RERANK_KEY`."""
    template: str | None = None
    """A file with the body of a second query, such as a kNN or hybrid search."""
    share: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.25
    """About this share of queries, the least confident, is escalated."""
    weight: Annotated[float, msgspec.Meta(gt=0)] = 0.35
    """How much a reranker's scores count, where the rescue's order counts 1."""
    depth: Annotated[int, msgspec.Meta(ge=10, le=100)] = 20
    """How many hits are reranked, or taken from the second query."""
    deadline_ms: Annotated[float, msgspec.Meta(gt=0)] = 1000
    """How long escalation may delay a search, after the rescue's own deadline."""
