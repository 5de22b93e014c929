"""A proxy for Elasticsearch and OpenSearch that detects hard queries and rescues them."""
