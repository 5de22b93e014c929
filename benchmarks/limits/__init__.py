"""The proxy at and past its limits."""
