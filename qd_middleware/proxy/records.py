"""What the decision log, the metrics and the console keep of a request."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from qd_middleware.dsl import msearch
from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.dsl.bodies import inflated
from qd_middleware.dsl.hit_counts import hit_count, hit_counts
from qd_middleware.http.messages import Reply, Request
from qd_middleware.routing.decision import Decision

_MAX_BODY_LENGTH = 100_000
# Only these URL parameters are kept, since another could hold a gateway's key.
_PARAMETERS = """
    analyze_wildcard analyzer default_operator df from lenient q routing scroll search_type size
    sort track_total_hits
"""
_SAFE_PARAMETERS = frozenset(_PARAMETERS.split())


class Hits(NamedTuple):
    """How many hits a search had as typed, and through the proxy. None where nothing tells."""

    before: int | None
    after: int | None


class Event(NamedTuple):
    time: float
    request: Request
    status: int
    decisions: Sequence[Decision]
    hits: Sequence[Hits]
    arm: str
    unit: str | None


def count_hits(
    request: Request, reply: Reply, decisions: Sequence[Decision], shadow: bool
) -> list[Hits]:
    """Only widening changes the number of hits. In shadow mode, the reply is the one as typed."""
    counts = hit_counts(reply, len(decisions)) if _is_batch(request) else [hit_count(reply)]
    return [
        (Hits(count, None) if shadow else Hits(decision.hits_as_typed, count))
        if decision.plan.widens
        else Hits(count, count)
        for decision, count in zip(decisions, counts, strict=True)
    ]


def searches_of(event: Event) -> list[Request | None]:
    """Return the search that each decision was about, or None where a batch cannot be split."""
    items = msearch.split(event.request)
    if isinstance(items, list) and len(items) == len(event.decisions):
        return [item if isinstance(item, Request) else None for item in items]
    return [None if _is_batch(event.request) else event.request] * len(event.decisions)


def content_of(search: Request) -> tuple[str, str | None]:
    """The URL parameters that are safe to keep, and the body unless it is too long."""
    given = parse_qsl(search.target.partition("?")[2].replace(";", "&"))
    params = urlencode([pair for pair in given if pair[0] in _SAFE_PARAMETERS], errors="replace")
    try:
        body = inflated(search.headers, search.body).decode(errors="replace")
    except Unreadable:
        return params, None
    body = body or dict(given).get("source", "")
    return params, encodable(body) if 0 < len(body) <= _MAX_BODY_LENGTH else None


def encodable(text: str | None) -> str | None:
    """Replace lone surrogates, which a request may hold but UTF-8 cannot encode."""
    return text and text.encode(errors="replace").decode()


def _is_batch(request: Request) -> bool:
    return "/_msearch" in request.target.partition("?")[0]
