"""Scoring and ordering candidates. Serving and training share these pure functions."""
