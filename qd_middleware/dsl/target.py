"""The request line: which endpoint, which indices, which parameters."""

import re
from collections.abc import Container
from functools import lru_cache
from urllib.parse import unquote, unquote_plus

import msgspec

from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.util.reasons import Reason

# Matched on the raw path, as the engines route: /docs/_doc/_search is a document.
_SEARCH_PATH = re.compile(r"(?:/(_all|[^/_][^/]*))?/(_search|_count|_msearch)/?")
# Engines disagree on whether ";" separates parameters, and they refuse a broken escape.
_DOUBTFUL = re.compile(r"[;#]|%(?![0-9a-fA-F]{2})")
_LONGEST_PATH = 4096


class Target(msgspec.Struct, frozen=True):
    endpoint: str
    """ "_search", "_count" or "_msearch"."""
    index: str
    """The index expression, decoded. Empty if the path has none."""
    prefix: str
    """The path before the endpoint, still percent-encoded."""
    query_string: str

    def parameters(self) -> dict[str, str]:
        """Decoded. Of a repeated parameter the last wins, as in the engines."""
        if not self.query_string:
            return {}
        if _DOUBTFUL.search(self.query_string):
            raise Unreadable(Reason.MALFORMED)
        pairs = (pair.partition("=") for pair in self.query_string.split("&") if pair)
        try:
            return {name: unquote_plus(value, errors="strict") for name, _, value in pairs}
        except UnicodeDecodeError:
            raise Unreadable(Reason.MALFORMED) from None

    def spelled(self, endpoint: str, keep: Container[str]) -> str:
        """A request target on the same indices, with some parameters just as they were sent."""
        pairs = [pair for pair in self.query_string.split("&") if pair.partition("=")[0] in keep]
        return f"{self.prefix}/{endpoint}" + ("?" + "&".join(pairs) if pairs else "")


@lru_cache(maxsize=32)
def parse_target(method: str, target: str) -> Target | None:
    """None unless this is a search, a count or a batch of searches."""
    path, _, query_string = target.partition("?")
    # Index expressions are cache keys. A longer one is past the engines' own default limit.
    plausible = method in ("GET", "POST") and len(path) <= _LONGEST_PATH
    found = _SEARCH_PATH.fullmatch(path) if plausible else None
    if found is None:
        return None
    index = found[1] or ""
    return Target(found[2], unquote(index), index and f"/{index}", query_string)
