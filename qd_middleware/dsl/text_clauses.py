"""Separating the text's part of a score from the boosts that the application puts around it.

A text clause is a largest subtree whose score comes from the text alone. A rescue replaces that
score and nothing else, so that `function_score`, `boosting` and `should` boosts stay in force.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from qd_middleware.dsl.bodies import encode
from qd_middleware.dsl.leaves import Leaf, as_boost
from qd_middleware.dsl.tree import Branch, Node, Other
from qd_middleware.util.json_types import Json

_SCORE_VARIABLE = re.compile(rb"\b_score\b")


@dataclass(slots=True)
class TextClause:
    node: Node
    weight: float
    """Its share of the text's score, where several required clauses add up to that."""


@dataclass(slots=True)
class Boosted:
    """A compound query over text clauses. Its other clauses are the application's boosts."""

    branch: Branch
    must: list["Part"]
    should: list["Part"]


Part = TextClause | Boosted | Node


def is_pure(node: Node) -> bool:
    """True if nothing but the text tells the matches' scores apart."""
    if not isinstance(node, Branch):
        return isinstance(node, Leaf)
    if node.kind not in ("bool", "dis_max", "nested"):
        return False
    if not all(each.constant if isinstance(each, Other) else is_pure(each) for each in node.must):
        return False
    if not all(map(is_pure, node.should)):
        return False
    gated = [each for each in node.should if _is_gated(each)]
    if not gated:
        return True
    # Repeating the text once for each kind of document is no boost. Repeating it for only some is.
    weights = {str(each.options.get("boost", 1)) for each in gated if isinstance(each, Branch)}
    text_elsewhere = any(not isinstance(each, Other) for each in node.must)
    return len(gated) == len(node.should) and len(weights) == 1 and not text_elsewhere


def _is_gated(node: Node) -> bool:
    """True if it scores only documents that pass a filter of its own."""
    if not isinstance(node, Branch):
        return isinstance(node, Other)
    return node.filtered or any(map(_is_gated, node.must + node.should))


def divide(node: Node, weight: float = 1.0) -> Part:
    """The same query, with its leaves gathered into text clauses."""
    if isinstance(node, Other):
        return node
    # Ids mean nothing inside `nested`, so it is never split.
    if isinstance(node, Leaf) or node.kind == "nested" or is_pure(node):
        return TextClause(node, weight)
    must, must_rest = _partition(node.must, is_pure)
    should, should_rest = _partition(node.should, lambda n: is_pure(n) and not _is_gated(n))
    if must and node.needed == 0:
        clause = TextClause(Branch("bool", {}, must, should), weight)
        return Boosted(node, [clause, *must_rest], [*should_rest])
    if must:
        clause = TextClause(Branch("bool", {}, must, []), weight)
        return Boosted(node, [clause, *must_rest], [*node.should])
    if texts := sum(not isinstance(each, Other) for each in node.must):
        return Boosted(node, [divide(each, weight / texts) for each in node.must], [*node.should])
    # Under a tie-breaker, gathering some of the alternatives would change the scores.
    if should and node.needed in (0, 1) and not node.options.get("tie_breaker"):
        clause = TextClause(Branch(node.kind, {}, [], should), weight)
        return Boosted(node, [*node.must], [clause, *should_rest])
    return Boosted(node, [*node.must], [divide(each, weight) for each in node.should])


def _partition(nodes: list[Node], test: Callable[[Node], bool]) -> tuple[list[Node], list[Node]]:
    passed = [test(node) for node in nodes]
    return (
        [node for node, yes in zip(nodes, passed, strict=True) if yes],
        [node for node, yes in zip(nodes, passed, strict=True) if not yes],
    )


def can_be_pinned(part: Part) -> bool:
    """False if new text scores would be ignored, or would wipe out boosts inside `nested`."""
    if isinstance(part, TextClause):
        return is_pure(part.node)
    if not isinstance(part, Boosted):
        return True
    return _reads_score(part.branch) and all(map(can_be_pinned, part.must + part.should))


def _reads_score(branch: Branch) -> bool:
    replaces = str(branch.options.get("boost_mode")).lower() == "replace"
    if replaces or branch.kind == "script_score":
        return _SCORE_VARIABLE.search(encode(branch.options)) is not None
    return True


def nominal_weight(part: Part) -> float:
    """The factor by which boosts multiply the scores of `text_scored`."""
    if isinstance(part, TextClause):
        return _weight(part.node)
    if not isinstance(part, Boosted):
        return 0.0
    weights = list(map(nominal_weight, part.must + part.should))
    return max(weights) if part.branch.kind == "dis_max" else sum(weights)


def _weight(node: Node) -> float:
    if not isinstance(node, Branch):
        return node.weight if isinstance(node, Leaf) else 0.0
    exclusive = node.kind == "dis_max" or all(map(_is_gated, node.should))
    choices = [0.0, *map(_weight, node.should)]
    total = sum(map(_weight, node.must)) + (max(choices) if exclusive else sum(choices))
    return as_boost(node.options.get("boost")) * total


def text_scored(part: Part, render: Callable[[Node], Json]) -> Json:
    """A query with the same matches, scored by the text clauses alone."""
    if isinstance(part, TextClause):
        return render(part.node)
    if not isinstance(part, Boosted):
        return {"constant_score": {"filter": render(part), "boost": 0}}
    branch = part.branch
    must = [text_scored(each, render) for each in part.must]
    if branch.kind not in ("bool", "dis_max"):
        return must[0]
    optional = branch.needed == 0
    should = [
        each for each in part.should if not optional or isinstance(each, TextClause | Boosted)
    ]
    query = branch.holding(must, [text_scored(each, render) for each in should])
    query[branch.kind].pop("boost", None)
    return query
