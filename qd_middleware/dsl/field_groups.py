"""The fields that a text is matched against, so that other words can be matched the same way."""

import fnmatch
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from qd_middleware.dsl.bodies import encode
from qd_middleware.dsl.leaves import Leaf
from qd_middleware.dsl.tree import Branch, Node
from qd_middleware.dsl.visibility import filters_of, nested_like
from qd_middleware.util.json_types import Json

Nesting = tuple[Branch, ...]
"""The `nested` queries around a clause, outermost first."""


@dataclass(slots=True)
class FieldGroup:
    """Fields that have the same nesting and are searched with the same analyzer."""

    nesting: Nesting
    analyzer: Any
    fields: dict[str, str]
    """Each as it was written, with its boost, by name."""

    def unboosted(self) -> "FieldGroup":
        return FieldGroup(self.nesting, self.analyzer, {name: name for name in self.fields})

    def named(self, known: Sequence[str]) -> list[str]:
        """Its fields, with each pattern replaced by the known fields that it covers."""
        patterns = self.fields or "*"
        names = (fnmatch.filter(known, each) if "*" in each else [each] for each in patterns)
        return list(dict.fromkeys(chain.from_iterable(names)))

    def matching(self, text: str, options: Json) -> Json:
        body = {"query": text, "lenient": True, **options}
        if self.fields:
            body["fields"] = list(self.fields.values())
        if self.analyzer is not None:
            body["analyzer"] = self.analyzer
        return {"multi_match": body}


def field_groups(clauses: Iterable[tuple[Nesting, Leaf]], search_only: bool) -> list[FieldGroup]:
    found: dict[tuple[object, ...], FieldGroup] = {}
    for nesting, leaf in clauses:
        analyzer, fields = leaf.options.get("analyzer"), leaf.searched_fields
        key = (*map(id, nesting), encode(analyzer), bool(fields))
        group = found.setdefault(key, FieldGroup(nesting, analyzer, {}))
        for field in fields:
            if field in leaf.search_fields or not search_only:
                group.fields.setdefault(field.partition("^")[0], field)
    return list(found.values())


def nested_leaves(
    node: Node, nesting: Nesting = (), *, with_others: bool = False
) -> Iterator[tuple[Nesting, Leaf]]:
    """The text's clauses. `with_others` adds optional full-text clauses that are not the text's."""
    if isinstance(node, Leaf):
        yield nesting, node
    elif isinstance(node, Branch):
        inside = (*nesting, node) if node.kind == "nested" else nesting
        for child in node.must + node.should:
            yield from nested_leaves(child, inside, with_others=with_others)
        if with_others:
            yield from ((inside, leaf) for c in node.should if (leaf := getattr(c, "leaf", None)))


def within(nesting: Nesting, query: Json, filtered: bool) -> Json:
    """A query inside these `nested` queries. With `filtered`, their own conditions hold too."""
    for branch in reversed(nesting):
        if filtered and (conditions := filters_of(branch.must[0])):
            query = {"bool": {"must": [query], "filter": conditions}}
        query = nested_like(branch, query)
    return query
