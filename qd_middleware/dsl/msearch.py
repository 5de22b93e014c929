"""A batch of searches as single ones, and back."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from qd_middleware.dsl.abstention import Abstention, Unreadable
from qd_middleware.dsl.bodies import inflated, listed, parse_object, require_json
from qd_middleware.dsl.envelope import check_headers, uncompressed
from qd_middleware.dsl.search import TextSearch
from qd_middleware.dsl.target import Target, parse_target
from qd_middleware.http.messages import Request, header
from qd_middleware.util.reasons import Reason

MOST_ITEMS = 64

_STATUSES = "responses.status,responses.timed_out,responses._shards.failed,responses._clusters"
_OF_THE_BATCH = frozenset({"max_concurrent_searches"})
_ITEM_OPTIONS = """
    allow_no_indices allow_partial_search_results cancel_after_time_interval
    ccs_minimize_roundtrips expand_wildcards ignore_throttled ignore_unavailable phase_took
    preference request_cache routing search_type
"""
_OF_AN_ITEM = frozenset(_ITEM_OPTIONS.split())
# A single search would take its query from these.
_NOT_OF_A_BATCH = frozenset({"q", "source", "source_content_type"})


def split(request: Request) -> list[Request | Abstention] | None:
    """Each item as the `_search` that it amounts to. None if the request is no batch."""
    target = parse_target(request.method, request.target)
    if target is None or target.endpoint != "_msearch":
        return None
    try:
        check_headers(request.headers)
        shared = {k: v for k, v in target.parameters().items() if k not in _OF_THE_BATCH}
        if not _NOT_OF_A_BATCH.isdisjoint(shared):
            raise Unreadable(Reason.UNSUPPORTED_PARAMETER)
        require_json(header(request.headers, "content-type"))
        lines = _lines(request)
    except Unreadable as unreadable:
        return [Abstention(unreadable.reason, target.index)]
    pairs = zip(lines[:-1:2], lines[1::2], strict=True)
    return [_item(request, target, shared, head, body) for head, body in pairs]


def join(original: Request, replacements: Mapping[int, TextSearch]) -> Request:
    """The batch with some items, numbered from 0, rewritten. The others keep their bytes."""
    if not replacements:
        return original
    lines = _lines(original)
    for number, search in replacements.items():
        lines[2 * number + 1] = search.request().body
    headers = uncompressed(original.headers)
    return Request(original.method, original.target, headers, b"\n".join(lines))


def statuses_only(batch: Request) -> Request:
    """The same batch, asking only whether each item succeeds."""
    # Of a repeated parameter, the last wins.
    target = f"{batch.target}{'&' if '?' in batch.target else '?'}filter_path={_STATUSES}"
    return Request(batch.method, target, batch.headers, batch.body)


def _lines(request: Request) -> list[bytes]:
    lines = inflated(request.headers, request.body).split(b"\n", 2 * MOST_ITEMS + 1)
    if len(lines) > 2 * MOST_ITEMS + 1:
        raise Unreadable(Reason.TOO_MANY_ITEMS)
    # Engines disagree on whether an empty first line is a header.
    if not lines[0] or lines[-1] or len(lines) % 2 == 0:
        raise Unreadable(Reason.MALFORMED)
    return lines


def _item(
    batch: Request, target: Target, shared: dict[str, str], head: bytes, body: bytes
) -> Request | Abstention:
    index = target.index
    try:
        options = parse_object(head) if head.strip() else {}
        if "index" in options or "indices" in options:
            index = _as_parameter(options.pop("index" if "index" in options else "indices"))
        if options.get("types") == []:  # The Java high-level client 7 always sends this.
            del options["types"]
        if not _OF_AN_ITEM.issuperset(options):
            raise Unreadable(Reason.UNSUPPORTED_PARAMETER)
        parameters = shared | {name: _as_parameter(value) for name, value in options.items()}
    except Unreadable as unreadable:
        return Abstention(unreadable.reason, index)
    path = f"/{quote(index, safe=',*')}/_search" if index else "/_search"
    query_string = f"?{urlencode(parameters, errors='replace')}" if parameters else ""
    return Request("POST", path + query_string, uncompressed(batch.headers), body)


def _as_parameter(value: Any) -> str:
    parts = listed(value)
    if not all(isinstance(part, str | int) for part in parts):
        raise Unreadable(Reason.MALFORMED)
    return ",".join(str(part).lower() if isinstance(part, bool) else str(part) for part in parts)
