"""Everything in a search request but the meaning of its query: headers, parameters, options."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from propcache.api import cached_property

from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.dsl.bodies import (
    encode,
    encoded_size,
    inflated,
    parse_object,
    require_json,
)
from qd_middleware.dsl.credentials import are_single_use
from qd_middleware.dsl.sorting import Sorting
from qd_middleware.dsl.target import Target, parse_target
from qd_middleware.dsl.visibility import conjuncts
from qd_middleware.http.messages import Headers, Request, header
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.json_types import Json
from qd_middleware.util.reasons import Reason

_VISIBILITY = frozenset(
    {"routing", "ignore_unavailable", "allow_no_indices", "expand_wildcards", "ignore_throttled"}
)
_FOR_SIDE_REQUESTS = _VISIBILITY | {"preference", "search_type", "ccs_minimize_roundtrips"}
_OF_Q = {name: name for name in ("analyzer", "analyze_wildcard", "default_operator", "lenient")}
_OF_Q |= {"q": "query", "df": "default_field"}
_CARRY_THE_BODY = frozenset({"source", "source_content_type"})
_IN_URL_OR_BODY = """
    _source docvalue_fields explain from include_named_queries_score seq_no_primary_term size sort
    stats stored_fields timeout track_scores track_total_hits version
"""
_ONLY_IN_URL = """
    _source_excludes _source_includes allow_partial_search_results batched_reduce_size
    cancel_after_time_interval error_trace filter_path format human max_concurrent_shard_requests
    phase_took pre_filter_shard_size pretty request_cache rest_total_hits_as_int suggest_field
    suggest_mode suggest_size suggest_text typed_keys
"""
_ONLY_IN_BODY = """
    aggregations aggs collapse ext fields highlight indices_boost post_filter query rescore
    runtime_mappings script_fields search_after suggest
"""
_PARAMETERS = _FOR_SIDE_REQUESTS.union(
    _OF_Q, _CARRY_THE_BODY, _IN_URL_OR_BODY.split(), _ONLY_IN_URL.split()
)
_BODY_KEYS = frozenset((_IN_URL_OR_BODY + _ONLY_IN_BODY).split())
_REASONS = {
    **dict.fromkeys(("scroll", "pit", "slice"), Reason.CURSOR),
    **dict.fromkeys(("knn", "retriever", "rank", "sub_searches"), Reason.VECTOR_SEARCH),
    "min_score": Reason.MIN_SCORE,
}
_OF_THE_MESSAGE = re.compile(r"accept(-encoding)?$|content-|x-qd-", re.IGNORECASE)
"""Headers that side requests leave out. They carry all others, any of which may pick a tenant."""
_NARROW_THE_SOURCE = ("_source_excludes", "_source_includes", "stored_fields", "script_fields")
_READS_SCORES = re.compile(rb"top_hits|sampler|script|_score")
_JSON = "application/json"
_SMALL_SEARCH, _SIDE_REQUEST_ALLOWANCE = 4096, 256 * 1024


def digest(*parts: Any) -> bytes:
    # Callers choose what is hashed, and a collision would give one caller another's decision.
    return hashlib.blake2b(encode(parts), digest_size=16).digest()


@dataclass
class Envelope:
    request: Request
    target: Target
    parameters: dict[str, str]
    body: Json
    """With the query of `?q=`, if that is where it came from."""
    trace_headers: frozenset[str] = frozenset()
    """Headers that, by the operator's word, pick no tenant."""

    def __post_init__(self) -> None:
        self.offset, self.size = self._number("from", 0), self._number("size", 10)
        self.later_page = self.offset > 0 or bool(self.body.get("search_after"))

    def option(self, name: str, default: Any = None) -> Any:
        """A parameter beats the body."""
        return self.parameters.get(name, self.body.get(name, default))

    def _number(self, name: str, default: int) -> int:
        if name not in self.parameters and name not in self.body:
            return default
        value = str(self.option(name))
        if not (value.isascii() and value.isdigit() and len(value) < 10):
            raise Unreadable(Reason.MALFORMED)
        return int(value)

    @property
    def is_logged(self) -> bool:
        """User Behavior Insights records each such search, so it cannot serve as a first pass."""
        return "ext" in self.body

    @cached_property
    def wants_senses(self) -> bool:
        return bool(switch(self.request.headers, "x-qd-senses"))

    @cached_property
    def post_filters(self) -> list[Json]:
        return conjuncts(self.body["post_filter"]) if "post_filter" in self.body else []

    @cached_property
    def reply_holds_total(self) -> bool:
        """True if the caller's own reply will show the number of hits before any `post_filter`."""
        tracked = str(self.option("track_total_hits", True)).lower()
        counted = tracked in ("true", "") or (tracked.isdecimal() and len(tracked) > 2)
        hidden = "filter_path" in self.parameters or self.post_filters
        return counted and not (hidden or self.is_logged)

    @cached_property
    def reply_holds_source(self) -> bool:
        """True if the caller's own reply will show each hit's whole `_source`."""
        whole = self.option("_source", True) in (True, "true")
        return whole and all(self.option(name) is None for name in _NARROW_THE_SOURCE)

    @cached_property
    def sorting(self) -> Sorting:
        return Sorting.of(self.body, self.parameters)

    def order_obstacle(self) -> Reason | None:
        """Why new scores would not give a new order."""
        if self.size == 0 or self.target.endpoint == "_count":
            return Reason.COUNT_ONLY
        if self.body.get("rescore"):
            return Reason.OWN_RESCORE
        return None if self.sorting.by_score else Reason.FIELD_SORT

    def aggregates_scores(self) -> bool:
        """Whether an aggregation may read the scores of documents that are not on the page."""
        aggregations = self.body.get("aggs") or self.body.get("aggregations")
        return bool(aggregations and _READS_SCORES.search(encode(aggregations)))

    @cached_property
    def scope(self) -> bytes:
        """A digest of all that can decide which documents a side request sees."""
        named = ((name.lower(), ascii(value)) for name, value in self._side_headers)
        headers = sorted((h for h in named if h[0] not in self.trace_headers), key=lambda h: h[0])
        chosen = sorted(pair for pair in self.parameters.items() if pair[0] in _VISIBILITY)
        # A custom preference picks among equal copies; one such as "_shards:0" hides documents.
        preference = self.parameters.get("preference", "")
        shards = preference if preference.startswith("_") else ""
        mappings = self.body.get("runtime_mappings")
        return digest(headers, self.target.prefix, chosen, shards, mappings)

    def carrying(self, body: Json) -> Request:
        """The client's request with another body."""
        request = self.request
        headers = uncompressed(request.headers)
        moved = _CARRY_THE_BODY.union(_OF_Q if "q" in self.parameters else ())
        if moved.isdisjoint(self.parameters):
            return Request(request.method, request.target, headers, encode(body))
        if not request.body:
            # Elasticsearch wants both media types versioned, or neither.
            accept = header(headers, "accept") or ""
            # It takes a list of types, as the JavaScript client sends, for one without a version.
            media_type = accept if "compatible-with" in accept and "," not in accept else _JSON
            headers = (*_without(headers, ("content-type",)), ("Content-Type", media_type))
        target = self.target.spelled(self.target.endpoint, self.parameters.keys() - moved)
        return Request("POST", target, headers, encode(body))

    def check_size(self, part: Any) -> None:
        """Give up on a side request that would be out of proportion to the caller's own.

        A rescue may repeat a large filter for each word, so it is measured before it is encoded.
        """
        if self._size > _SMALL_SEARCH and encoded_size(part) > self._largest_side_request:
            raise GiveUp(Reason.BODY_TOO_LARGE)

    @cached_property
    def _size(self) -> int:
        return len(encode(self.body))

    @property
    def _largest_side_request(self) -> int:
        return 2 * self._size + _SIDE_REQUEST_ALLOWANCE

    def side_request(self, body: Json) -> Request:
        if "runtime_mappings" in self.body:
            body = {"runtime_mappings": self.body["runtime_mappings"], **body}
        self.check_size(body)
        if len(encoded := encode(body)) > self._largest_side_request:
            raise GiveUp(Reason.BODY_TOO_LARGE)
        return Request(
            "POST",
            self.target.spelled("_search", _FOR_SIDE_REQUESTS),
            (*self._side_headers, ("Content-Type", _JSON), ("Accept", _JSON)),
            encoded,
        )

    @cached_property
    def _side_headers(self) -> Headers:
        return tuple([pair for pair in self.request.headers if not _OF_THE_MESSAGE.match(pair[0])])


def switch(headers: Headers, name: str) -> bool | None:
    """A header that turns something on or off. None if it is absent."""
    value = header(headers, name)
    return None if value is None else value.strip().lower() in ("true", "1", "yes", "on")


def uncompressed(headers: Headers) -> Headers:
    """The headers that still hold when the body is replaced by plain bytes."""
    return _without(headers, ("content-encoding", "content-length", "content-md5"))


def _without(headers: Headers, prefixes: tuple[str, ...]) -> Headers:
    return tuple(pair for pair in headers if not pair[0].lower().startswith(prefixes))


def check_headers(headers: Headers) -> None:
    if are_single_use(headers):
        raise Unreadable(Reason.SIGNED)
    accept = (header(headers, "accept") or "").lower()
    if "cbor" in accept or "smile" in accept or "yaml" in accept:
        raise Unreadable(Reason.NOT_JSON)


def open_envelope(request: Request, trace_headers: frozenset[str] = frozenset()) -> Envelope:
    """Open one `_search` or `_count`. For a batch, see `msearch.split`."""
    target = parse_target(request.method, request.target)
    if target is None or target.endpoint == "_msearch":
        raise Unreadable(Reason.NOT_A_SEARCH)
    check_headers(request.headers)
    parameters = target.parameters()
    _allow(parameters, _PARAMETERS, Reason.UNSUPPORTED_PARAMETER)
    if parameters.get("format", "json") != "json":
        raise Unreadable(Reason.NOT_JSON)
    body = _body(request, parameters)
    counts = target.endpoint == "_count"
    _allow(body, frozenset({"query"}) if counts else _BODY_KEYS, Reason.UNSUPPORTED_OPTION)
    if "ext" in body and not (isinstance(body["ext"], dict) and body["ext"].keys() <= {"ubi"}):
        raise Unreadable(Reason.UNSUPPORTED_OPTION)
    if "q" in parameters:
        if "query" in body or (counts and request.body):
            raise Unreadable(Reason.UNCLEAR_TEXT)
        options = {_OF_Q[name]: value for name, value in parameters.items() if name in _OF_Q}
        body["query"] = {"query_string": options}
    return Envelope(request, target, parameters, body, trace_headers)


def _allow(given: Json, known: frozenset[str], otherwise: Reason) -> None:
    if not known.issuperset(given):
        reasons = (_REASONS[name] for name in given if name in _REASONS)
        raise Unreadable(next(reasons, otherwise))


def _body(request: Request, parameters: dict[str, str]) -> Json:
    if _CARRY_THE_BODY.isdisjoint(parameters):
        if not request.body:
            return {}
        require_json(header(request.headers, "content-type"))
        return parse_object(inflated(request.headers, request.body))
    if request.body or "source" not in parameters:
        raise Unreadable(Reason.MALFORMED)
    require_json(parameters.get("source_content_type"))
    return parse_object(parameters["source"].encode(errors="surrogatepass"))
