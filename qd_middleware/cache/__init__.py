"""Where vectors and page decisions are kept, for all workers or all replicas."""
