"""Side requests to the cluster, and the limits on them."""
