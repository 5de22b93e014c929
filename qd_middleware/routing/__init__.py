"""One search's context, the router, the strategy interface and decisions."""
