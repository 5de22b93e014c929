"""The settings in qd.toml, typed."""
