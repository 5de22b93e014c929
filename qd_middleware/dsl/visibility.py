"""What a caller may see: its filters without its text, and the fields that the text reaches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from qd_middleware.dsl.bodies import encode, listed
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
        return [_nested(node, all_of(filters))]
    if node.kind == "bool":
        filters += _own_filters(node.options)
    if node.should and node.needed != 0:
        choices = [filters_of(child) for child in node.should]
        if node.needed != 1 or all(choices):
            minimum = node.options.get("minimum_should_match", 1)
            should = [all_of(choice) for choice in choices]
            filters.append({"bool": {"should": should, "minimum_should_match": minimum}})
    return filters


def _nested(branch: Branch, query: Json) -> Json:
    kept = {k: v for k, v in branch.options.items() if k not in ("inner_hits", "_name", "boost")}
    return {"nested": {**kept, "query": query}}


@dataclass(slots=True)
class FieldGroup:
    """Fields that the text is matched against in one way."""

    nesting: tuple[Branch, ...]
    """The `nested` queries around them, outermost first."""
    analyzer: Any
    fields: dict[str, str]
    """By name, as written with their boosts."""

    def matching(self, text: str, options: Json, filtered: bool) -> Json:
        body = {"query": text, "lenient": True, **options}
        if self.fields:
            body["fields"] = list(self.fields.values())
        if self.analyzer is not None:
            body["analyzer"] = self.analyzer
        query: Json = {"multi_match": body}
        for branch in reversed(self.nesting):
            # Objects that the caller's query filters out must not lend their words.
            if filtered and (hidden := filters_of(branch.must[0])):
                query = {"bool": {"must": [query], "filter": hidden}}
            query = _nested(branch, query)
        return query


def field_groups(tree: Node) -> list[FieldGroup]:
    found: dict[tuple[object, ...], FieldGroup] = {}
    for nesting, leaf in _with_nesting(tree, ()):
        analyzer = leaf.options.get("analyzer")
        fields = searched_fields(leaf)
        key = (*map(id, nesting), encode(analyzer), bool(fields))
        group = found.setdefault(key, FieldGroup(nesting, analyzer, {}))
        for field in fields:
            group.fields.setdefault(field.partition("^")[0], field)
    return list(found.values())


def searched_fields(leaf: Leaf) -> tuple[str, ...]:
    """With their boosts. Empty for the index's default fields."""
    sought = leaf.wording.sought
    named = tuple(term.field.replace("\\", "") for term in sought if term.field)
    return named if named and len(named) == len(sought) else leaf.weighted_fields


def _with_nesting(
    node: Node, nesting: tuple[Branch, ...]
) -> Iterator[tuple[tuple[Branch, ...], Leaf]]:
    if isinstance(node, Leaf):
        yield nesting, node
    elif isinstance(node, Branch):
        inside = (*nesting, node) if node.kind == "nested" else nesting
        for child in node.must + node.should:
            yield from _with_nesting(child, inside)
