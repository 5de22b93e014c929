"""The `[live]` table of qd.toml: shadow mode, the A/B split and the decision log."""

import msgspec


class LiveSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    shadow: bool = False
    """Decide and log, but leave every reply as the cluster sent it."""
