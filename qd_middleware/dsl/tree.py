"""A query's scoring clauses as a tree. Filters and exclusions are carried along unread."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.dsl.bodies import encode, listed
from qd_middleware.dsl.leaves import TEXT_KINDS, Leaf, parse_leaf
from qd_middleware.dsl.search_fields import SearchFields
from qd_middleware.util.json_types import Json
from qd_middleware.util.reasons import Reason

MOST_TEXT_CLAUSES = 128

_SCORE_EVERY_MATCH_ALIKE = """
    constant_score exists geo_bounding_box geo_distance geo_polygon geo_shape ids match_all
    match_none parent_id prefix range regexp script shape term terms wildcard
"""
_CONSTANT = frozenset(_SCORE_EVERY_MATCH_ALIKE.split())
_VARYING = frozenset(
    {"distance_feature", "fuzzy", "has_child", "has_parent", "rank_feature", "terms_set"}
)
_VECTOR = frozenset(
    {"knn", "hybrid", "neural", "neural_sparse", "semantic", "sparse_vector", "text_expansion"}
)
_VECTOR_FUNCTIONS = (b"cosineSimilarity", b"dotProduct", b"l1norm", b"l2norm", b"knn_score")
# For each compound query, the keys of its required and of its alternative scoring clauses.
_CHILDREN: dict[str, tuple[str | None, str | None]] = {
    "bool": ("must", "should"),
    "dis_max": (None, "queries"),
    "boosting": ("positive", None),
    "function_score": ("query", None),
    "script_score": ("query", None),
    "nested": ("query", None),
}


@dataclass(slots=True)
class Other:
    """A clause without the user's text."""

    raw: Json
    constant: bool
    """It scores all its matches about alike, so where it is required it is a filter."""
    leaf: Leaf | None = None
    """Set if it is a full-text clause."""


@dataclass(slots=True)
class Branch:
    """A compound query with text somewhere below it."""

    kind: str
    options: Json
    """Everything but the scoring clauses."""
    must: list["Node"]
    should: list["Node"]

    @property
    def filtered(self) -> bool:
        return bool(self.options.get("filter") or self.options.get("must_not"))

    @property
    def needed(self) -> int | None:
        """How many of `should` a document must match. None if that takes arithmetic."""
        given = str(self.options.get("minimum_should_match", 0))
        if not given.isdecimal() or len(given) > 4:
            return None
        return int(given) or int(not self.must and not self.options.get("filter"))

    def holding(self, must: list[Json], should: list[Json]) -> Json:
        """This query around other clauses."""
        must_key, should_key = _CHILDREN[self.kind]
        body = dict(self.options)
        if must_key and must:
            body[must_key] = must if self.kind == "bool" else must[0]
        if should_key and should:
            body[should_key] = should
        return {self.kind: body}


Node = Leaf | Other | Branch


def parse(query: Any, fields: SearchFields, is_text: Callable[[Leaf], bool]) -> Node:
    if not isinstance(query, dict) or len(query) != 1:
        raise Unreadable(Reason.MALFORMED)
    [(kind, body)] = query.items()
    if not isinstance(body, dict):
        raise Unreadable(Reason.MALFORMED)
    if kind in TEXT_KINDS:
        leaf = parse_leaf(kind, body, query, fields)
        if leaf is not None and is_text(leaf):
            return leaf
        return Other(query, constant=leaf is None or not leaf.on_search_fields, leaf=leaf)
    if kind in _CHILDREN:
        return _parse_branch(kind, body, query, fields, is_text)
    if kind in _CONSTANT or kind in _VARYING:
        return Other(query, constant=kind in _CONSTANT)
    raise Unreadable(Reason.VECTOR_SEARCH if kind in _VECTOR else Reason.UNSUPPORTED_QUERY)


def _parse_branch(
    kind: str, body: Json, raw: Json, fields: SearchFields, is_text: Callable[[Leaf], bool]
) -> Node:
    keys = _CHILDREN[kind]
    options = {key: value for key, value in body.items() if key not in keys}
    if "min_score" in options:
        raise Unreadable(Reason.MIN_SCORE)
    if kind.endswith("_score") and any(name in encode(options) for name in _VECTOR_FUNCTIONS):
        raise Unreadable(Reason.VECTOR_SEARCH)
    if kind != "bool" and isinstance(body.get(keys[0] or ""), list):
        raise Unreadable(Reason.MALFORMED)
    must, should = (
        [parse(each, fields, is_text) for each in listed(body[key])] if key in body else []
        for key in keys
    )
    others = [node for node in must + should if isinstance(node, Other)]
    if len(others) < len(must) + len(should):
        return Branch(kind, options, must, should)
    plain = kind == "bool" and not should and all(other.constant for other in others)
    return Other(raw, constant=plain)


def leaves(node: Node, *, deciding: bool = False) -> Iterator[Leaf]:
    """The text clauses; with `deciding`, only those that have a say in what matches."""
    if isinstance(node, Leaf):
        yield node
    elif isinstance(node, Branch):
        for child in node.must if deciding and node.needed == 0 else node.must + node.should:
            yield from leaves(child, deciding=deciding)


def required_leaves(node: Node) -> Iterator[Leaf]:
    if isinstance(node, Leaf):
        yield node
    elif isinstance(node, Branch):
        alone = len(node.should) == 1 and node.needed != 0
        for child in node.must + node.should if alone else node.must:
            yield from required_leaves(child)


def anonymous(query: Any) -> Any:
    """A copy that can stand beside the original: names and inner hits may appear only once."""
    if isinstance(query, list) and query and isinstance(query[0], dict):  # Not a list of ids.
        return [anonymous(each) for each in query]
    if not isinstance(query, dict):
        return query
    # The same keys could be fields, as in {"term": {"_name": "x"}}; there they stand alone.
    labels = ("_name", "inner_hits") if len(query) > 1 else ()
    kept = ((key, value) for key, value in query.items() if key not in labels)
    return {key: value if key == "params" else anonymous(value) for key, value in kept}
