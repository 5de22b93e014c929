"""Loading a collection into an index, and warming the proxy for an index."""
