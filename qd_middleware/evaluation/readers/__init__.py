"""Readers for the files that users hold. Each makes one pass, so a pipe will do for a file."""
