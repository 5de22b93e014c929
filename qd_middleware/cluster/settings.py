"""The `[upstream]` table of qd.toml."""

import msgspec


class UpstreamSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    urls: tuple[str, ...] = ("http://127.0.0.1:9200",)
    """Nodes of one cluster."""
    ca_file: str | None = None
    """PEM file of the authorities that may sign the nodes' certificates."""
