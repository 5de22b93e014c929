"""Readers for documents, topics, qrels and runs. Each makes one pass, so a pipe works."""
