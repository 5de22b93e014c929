"""HTTP messages, and the transports that carry them to a cluster."""
