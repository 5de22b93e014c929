"""Words, spaCy, the WordNet tables and the embedder."""
