"""What a caller may see: the conditions of its query, without its text."""

from typing import Any

from qd_middleware.dsl.bodies import listed
from qd_middleware.dsl.leaves import Leaf
from qd_middleware.dsl.tree import Branch, Node, Other
from qd_middleware.util.json_types import Json

_CONJUNCTION_KEYS = frozenset({"must", "filter", "must_not", "boost", "adjust_pure_negative"})


def all_of(filters: list[Json]) -> Json:
    return {"bool": {"filter": filters}} if filters else {"match_all": {}}


def conjuncts(query: Any) -> list[Json]:
    """A filter as the conditions that must all hold, so that adding a facet only adds some."""
    if query == {"match_all": {}}:
        return []
    body = query.get("bool") if isinstance(query, dict) and len(query) == 1 else None
    if not isinstance(body, dict) or body.get("adjust_pure_negative", True) is not True:
        return [query]
    if any(value != [] for key, value in body.items() if key not in _CONJUNCTION_KEYS):
        return [query]
    return _own_filters(body) + [
        c for each in listed(body.get("must", [])) for c in conjuncts(each)
    ]


def _own_filters(body: Json) -> list[Json]:
    required = [c for each in listed(body.get("filter", [])) for c in conjuncts(each)]
    return required + [{"bool": {"must_not": [each]}} for each in listed(body.get("must_not", []))]


def filters_of(node: Node) -> list[Json]:
    """The conditions that remain if every text clause is taken to match."""
    if isinstance(node, Other):
        return conjuncts(node.raw)
    if isinstance(node, Leaf):
        conditions = node.conditions()
        return [] if conditions is None else [conditions]
    filters = [each for child in node.must for each in filters_of(child)]
    if node.kind == "nested":
        return [nested_like(node, all_of(filters))]
    if node.kind == "bool":
        filters += _own_filters(node.options)
    if node.should and node.needed != 0:
        choices = [filters_of(child) for child in node.should]
        if node.needed != 1 or all(choices):
            minimum = node.options.get("minimum_should_match", 1)
            should = [all_of(choice) for choice in choices]
            filters.append({"bool": {"should": should, "minimum_should_match": minimum}})
    return filters


def nested_like(branch: Branch, query: Json) -> Json:
    kept = {k: v for k, v in branch.options.items() if k not in ("inner_hits", "_name", "boost")}
    return {"nested": {**kept, "query": query}}
