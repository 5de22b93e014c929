"""Replaying a log of searches through the pipeline, and reporting what changes."""
