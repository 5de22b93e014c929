"""The difficulty model and its files."""
