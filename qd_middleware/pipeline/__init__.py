"""The cascade from a request to its reply."""
