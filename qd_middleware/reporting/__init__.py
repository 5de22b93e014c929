"""Results as terminal tables, CSV and self-contained HTML."""
