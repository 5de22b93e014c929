"""Reading and wrapping search requests. Pure: nothing here talks to a cluster."""
