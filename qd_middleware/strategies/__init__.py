"""The rescues that ship, and the registry of plugins."""
