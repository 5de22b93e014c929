"""Batches: rewriting some items leaves as many items, and the others as they were."""

import json

from qd_middleware.dsl.msearch import join, split
from qd_middleware.http.messages import Request
from tests.fuzzing.searches import check_search

_MATCH = {"match": {"title": {"query": "dsek fan", "operator": "and", "boost": 1.10}}}
_FIELDS = {"query": "dsek fan", "fields": ["title^2", "text"], "minimum_should_match": "75%"}
_SEARCHES = [
    {"query": _MATCH, "from": 10, "size": 5, "sort": [{"stock": "desc"}, "_score"]},
    {"query": {"bool": {"must": [_MATCH], "should": {"term": {"a": 1}}, "filter": [], "boost": 2}}},
    {"query": {"function_score": {"query": {"multi_match": _FIELDS}, "boost_mode": "sum"}}},
    {"query": {"dis_max": {"queries": [_MATCH, {"query_string": _FIELDS}], "tie_breaker": 0.3}}},
    {"query": {"nested": {"path": "p", "query": _MATCH}}, "post_filter": {"bool": {"must": []}}},
    {"query": _MATCH, "highlight": {"highlight_query": _MATCH}, "ext": {"ubi": {}}},
]
_HEAD = '{"index":["a","b"],"routing":"r","ignore_unavailable":true,"types":[]}'
SEEDS = [f"{_HEAD}\n{json.dumps(search)}\n\n{{}}\n".encode() for search in _SEARCHES]


def check(data):
    batch = Request("POST", "/a/_msearch", (("Content-Type", "application/x-ndjson"),), data)
    items = split(batch)
    searches = {n: check_search(item) for n, item in enumerate(items) if isinstance(item, Request)}
    rewritten = {number: search for number, search in searches.items() if search}
    again = split(join(batch, rewritten))
    for number, (before, after) in enumerate(zip(items, again, strict=True)):
        assert after == (rewritten[number].request() if number in rewritten else before)
