"""Key-value stores for vectors and decisions."""
