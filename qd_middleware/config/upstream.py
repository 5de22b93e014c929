"""The `[upstream]` table of qd.toml."""

from typing import Annotated

import msgspec


class UpstreamSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    urls: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = ("http://127.0.0.1:9200",)
    """The URLs of one cluster's nodes. A URL may end in a path prefix."""
    ca_file: str | None = None
    """PEM file of the authorities that may sign the nodes' certificates."""
    verify: bool = True
    """Check the nodes' certificates. Turn it off only for a throwaway cluster."""
    connect_seconds: Annotated[float, msgspec.Meta(gt=0)] = 2
    """How long a node has to accept a connection before the next one is tried."""
    timeout_seconds: Annotated[float, msgspec.Meta(gt=0)] = 300
    """How long a node may stay silent during a request."""
