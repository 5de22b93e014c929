"""Everything in a search request but the meaning of its query: headers, parameters, options."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.dsl.bodies import encode, inflated, listed, parse_object, require_json
from qd_middleware.dsl.target import Target
from qd_middleware.http.messages import Headers, Request, header
from qd_middleware.util.json_types import Json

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
    aggregations aggs collapse fields highlight indices_boost post_filter query rescore
    runtime_mappings script_fields suggest
"""
_PARAMETERS = _FOR_SIDE_REQUESTS.union(
    _OF_Q, _CARRY_THE_BODY, _IN_URL_OR_BODY.split(), _ONLY_IN_URL.split()
)
_BODY_KEYS = frozenset((_IN_URL_OR_BODY + _ONLY_IN_BODY).split())
_REASONS = {
    **dict.fromkeys(("scroll", "pit", "search_after", "slice"), "cursor"),
    **dict.fromkeys(("knn", "retriever", "rank", "sub_searches"), "vector_search"),
    "min_score": "min_score",
}
_OF_THE_MESSAGE = ("accept", "content-", "x-qd-")
# Any other header may be a credential: the names of those are configurable.
_TRACING_AND_TRANSPORT = """
    accept accept-charset accept-encoding accept-language b3 baggage cache-control connection
    content-encoding content-length content-md5 content-type date dnt elastic-apm-traceparent
    ep-search-term expect forwarded keep-alive newrelic origin pragma priority referer sentry-trace
    traceparent tracestate transfer-encoding uber-trace-id user-agent via x-amzn-trace-id
    x-cloud-trace-context x-correlation-id x-elastic-client-meta x-elastic-product-origin
    x-envoy-expected-rq-timeout-ms x-forwarded-for x-forwarded-port x-forwarded-proto x-opaque-id
    x-real-ip x-request-id
"""
_NOT_CREDENTIALS = frozenset(_TRACING_AND_TRANSPORT.split())
_NEVER_CREDENTIALS = ("x-qd-", "x-b3-", "x-datadog-", "sec-ch-", "sec-fetch-")
_READS_SCORES = re.compile(rb"top_hits|sampler|script|_score")
_JSON = "application/json"


def digest(*parts: Any) -> bytes:
    # Callers choose what is hashed, and a collision would hand one another's decision.
    return hashlib.blake2b(encode(parts), digest_size=16).digest()


@dataclass(slots=True)
class Envelope:
    request: Request
    target: Target
    parameters: dict[str, str]
    body: Json
    """With the query of `?q=`, if that is where it came from."""

    def option(self, name: str, default: Any = None) -> Any:
        """A parameter beats the body."""
        return self.parameters.get(name, self.body.get(name, default))

    def number(self, name: str, default: int) -> int:
        if name not in self.parameters and name not in self.body:
            return default
        value = str(self.option(name))
        if not (value.isascii() and value.isdigit() and len(value) < 10):
            raise Unreadable("malformed")
        return int(value)

    def sort_obstacle(self) -> str | None:
        """Why new scores would not give a new order, or must not."""
        keys = listed(self.body.get("sort", []))
        if "sort" in self.parameters:
            keys = keys + self.parameters["sort"].split(",")
        if not keys:
            return None
        if not _by_score(keys[0]):
            return "field_sort"
        # A tie-breaker is how a `search_after` walk begins, and its later pages are relayed.
        return "tiebreak_sort" if len(keys) > 1 else None

    def aggregates_scores(self) -> bool:
        """Whether an aggregation may read the scores of documents that are not on the page."""
        aggregations = self.body.get("aggs") or self.body.get("aggregations")
        return bool(aggregations and _READS_SCORES.search(encode(aggregations)))

    def scope(self) -> bytes:
        credentials = [
            (name, ascii(value))
            for written, value in self.request.headers
            if (name := written.lower()) not in _NOT_CREDENTIALS
            and not name.startswith(_NEVER_CREDENTIALS)
        ]
        credentials.sort(key=lambda pair: pair[0])
        chosen = sorted(pair for pair in self.parameters.items() if pair[0] in _VISIBILITY)
        # A custom preference picks among equal copies; one such as "_shards:0" hides documents.
        preference = self.parameters.get("preference", "")
        shards = preference if preference.startswith("_") else ""
        mappings = self.body.get("runtime_mappings")
        return digest(credentials, self.target.prefix, chosen, shards, mappings)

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
            media_type = accept if "compatible-with" in accept else _JSON
            headers = (*_without(headers, ("content-type",)), ("Content-Type", media_type))
        target = self.target.spelled(self.target.endpoint, self.parameters.keys() - moved)
        return Request("POST", target, headers, encode(body))

    def side_request(self, body: Json) -> Request:
        headers = _without(self.request.headers, _OF_THE_MESSAGE)
        if "runtime_mappings" in self.body:
            body = {"runtime_mappings": self.body["runtime_mappings"], **body}
        return Request(
            "POST",
            self.target.spelled("_search", _FOR_SIDE_REQUESTS),
            (*headers, ("Content-Type", _JSON), ("Accept", _JSON)),
            encode(body),
        )


def uncompressed(headers: Headers) -> Headers:
    """The headers that still hold when the body is replaced by plain bytes."""
    return _without(headers, ("content-encoding", "content-length", "content-md5"))


def _without(headers: Headers, prefixes: tuple[str, ...]) -> Headers:
    return tuple(pair for pair in headers if not pair[0].lower().startswith(prefixes))


def _by_score(key: Any) -> bool:
    return key in (
        *("_score", "_score:desc"),
        *(
            {"_score": order}
            for order in ({}, "desc", "DESC", {"order": "desc"}, {"order": "DESC"})
        ),
    )


def check_headers(headers: Headers) -> None:
    if (header(headers, "authorization") or "").startswith("AWS4-"):
        raise Unreadable("signed")
    accept = (header(headers, "accept") or "").lower()
    if "cbor" in accept or "smile" in accept or "yaml" in accept:
        raise Unreadable("not_json")


def open_envelope(request: Request, target: Target) -> Envelope:
    check_headers(request.headers)
    parameters = target.parameters()
    _allow(parameters, _PARAMETERS, "unsupported_parameter")
    if parameters.get("format", "json") != "json":
        raise Unreadable("not_json")
    body = _body(request, parameters)
    counts = target.endpoint == "_count"
    _allow(body, frozenset({"query"}) if counts else _BODY_KEYS, "unsupported_option")
    if "q" in parameters:
        if "query" in body or (counts and request.body):
            raise Unreadable("unclear_text")
        options = {_OF_Q[name]: value for name, value in parameters.items() if name in _OF_Q}
        body["query"] = {"query_string": options}
    return Envelope(request, target, parameters, body)


def _allow(given: Json, known: frozenset[str], otherwise: str) -> None:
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
        raise Unreadable("malformed")
    require_json(parameters.get("source_content_type"))
    return parse_object(parameters["source"].encode(errors="surrogatepass"))
