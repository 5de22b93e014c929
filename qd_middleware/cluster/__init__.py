"""The only code that talks to an engine, and the local engine."""
