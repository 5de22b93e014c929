"""Thin commands. Each imports its heavy parts inside the function, to keep `qd --help` quick."""
