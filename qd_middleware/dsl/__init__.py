"""Reading and rewriting search requests. Nothing here does any I/O."""
