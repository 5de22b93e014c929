"""Where the documents that a rescue reorders come from."""
