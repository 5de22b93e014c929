"""The `[upstream]` table of qd.toml."""

from typing import Annotated

import msgspec


class UpstreamSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    urls: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = ("http://127.0.0.1:9200",)
    """The URLs of one cluster's nodes, or its Cloud ID. A URL may end in a path prefix."""
    ca_file: str | None = None
    """PEM file of the authorities that may sign the nodes' certificates."""
    verify: bool = True
    """Check the nodes' certificates. Turn it off only for a throwaway cluster."""
    connect_seconds: Annotated[float, msgspec.Meta(gt=0)] = 2
    """How long a node has to accept a connection before the next one is tried."""
    timeout_seconds: Annotated[float, msgspec.Meta(gt=0)] = 300
    """How long a node may stay silent during a request."""
    cert_file: str | None = None
    """A PEM certificate chain to present to the nodes."""
    key_file: str | None = None
    """The certificate's private key, unless `cert_file` holds that too."""
    max_connections: Annotated[int, msgspec.Meta(ge=2)] = 256
    """How many requests one worker may have at the cluster."""
    queue_seconds: Annotated[float, msgspec.Meta(gt=0)] = 30
    """How long a further request waits for its turn."""
