"""Plumbing that knows nothing about search."""
