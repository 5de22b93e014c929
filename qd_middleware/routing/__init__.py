"""The router, and one file per strategy."""
