"""A local engine and the demo."""
