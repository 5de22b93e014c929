"""Words, languages and the text of documents."""
