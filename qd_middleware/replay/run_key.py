"""The text whose digest names a replay's checkpoint. It reads as it did in release 0.1.0."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from qd_middleware.config.settings import Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.replay.sender import SendOptions

# Without these two, a new release would not find the replays that an older one left unfinished.
_ADDED = {"plugin", "trace_headers", "search_fields", "language", "annotate", "escalation"}
_ADDED |= {"synonyms", "forbidden_replacements", "revision", "endpoint"}
"""Newer settings, which are left out while they have their defaults."""
_ADDED_UPSTREAM = {"cert_file", "key_file", "max_connections", "queue_seconds"}
_ADDED |= {"idle_seconds", "max_clients", "cluster"}
_FORMER_DEFAULTS = {
    "few_hits": 5,
    "effort": 0.55,
    "strategies": ("spelling", "relaxation", "reformulation", "expansion", "semantic"),
    "query_prefix": "",
    "document_prefix": "",
}


def run_key(settings: Settings, options: SendOptions, logs: Sequence[Path]) -> str:
    """All that the outcomes depend on."""
    request = f"mode={options.mode!r}, template={options.template!r}, id_field={options.id_field!r}"
    return f"({_described(settings)}, Asking({request}), {[log.absolute() for log in logs]!r})"


def _described(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_described(each)}" for key, each in value.items()) + "}"
    if not isinstance(value, msgspec.Struct):
        return repr(value)
    defaults, parts = type(value)(), []
    for name, given in msgspec.structs.asdict(value).items():
        if given != getattr(defaults, name):
            parts.append(f"{name}={_described(given)}")
        elif name not in _ADDED and not (
            type(value) is UpstreamSettings and name in _ADDED_UPSTREAM
        ):
            parts.append(f"{name}={_described(_FORMER_DEFAULTS.get(name, given))}")
    return f"{type(value).__name__}({', '.join(parts)})"
