"""What the proxy costs, each path beside its reference."""
