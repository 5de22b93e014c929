"""The `[proxy]` table of qd.toml."""

import msgspec


class ProxySettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    listen: str = "127.0.0.1:9210"
    """Where clients connect."""
    admin: str = "127.0.0.1:9211"
    """Where health, metrics and the console are served."""
    workers: int = 1
