"""The `[proxy]` table of qd.toml."""

from typing import Annotated

import msgspec


class ProxySettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    listen: str = "127.0.0.1:9210"
    """Where clients connect. Port 0 picks a free port."""
    admin: str | None = None
    """Where health, metrics and the console are served: 127.0.0.1:9290, or a free port if taken."""
    workers: Annotated[int, msgspec.Meta(ge=1, le=256)] = 1
    """How many processes serve requests."""
    cert_file: str | None = None
    """A PEM certificate chain. If it is set, clients connect by https."""
    key_file: str | None = None
    """The certificate's private key, unless `cert_file` holds that too."""
    check: bool = True
    """Refuse to start unless the cluster answers and has the named indices."""
    translate: bool = False
    """Let Elastic's own clients use an OpenSearch cluster."""
    keep_sniffers: bool = True
    """Give the proxy's address to clients that ask for the nodes' HTTP addresses."""
    inspect_bytes: Annotated[int, msgspec.Meta(ge=0)] = 1024 * 1024
    """A search with a larger body is relayed uninspected."""
    relay_seconds: Annotated[float, msgspec.Meta(gt=0)] = 3600
    """How long a node may stay silent on a relayed request, such as a `_reindex`."""
    client_seconds: Annotated[float, msgspec.Meta(gt=0)] = 300
    """How long a client may stall while it sends a request or reads a reply."""
    drain_seconds: Annotated[float, msgspec.Meta(gt=0)] = 25
    """How long accepted requests have to finish after SIGTERM."""
    idle_seconds: Annotated[float, msgspec.Meta(gt=0)] = 650
    """How long a connection may go unused. It outlasts the idle limits of load balancers."""
    max_clients: Annotated[int, msgspec.Meta(ge=1)] = 4096
    """How many connections one worker keeps. Past that, the longest idle one is closed."""
