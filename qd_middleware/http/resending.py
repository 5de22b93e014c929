"""Which requests may be sent again when a pooled connection turns out to be closed."""

import re

# Matched on whole segments, as the engines route: POST /docs/_doc/_search writes a document.
_POSTED_READ = re.compile(
    r"(/(_all|[^/_?][^/?]*))?/(_m?search(/template)?|_count|_mget|_field_caps)/?(\?|$)"
)


def is_repeatable(method: str, target: str) -> bool:
    """True of reads. A scroll is left out, since each request moves it on."""
    if method == "POST":
        return _POSTED_READ.match(target) is not None
    return method in ("GET", "HEAD", "OPTIONS") and "_search/scroll" not in target
