"""A/B evaluation against relevance judgments."""
