"""Collections, A/B evaluation, replay, the papers' studies and reports."""
