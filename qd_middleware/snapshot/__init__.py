"""The proxy's own index: what `qd warm` keeps of each document, and how workers read it."""
