"""Turning a plan into query clauses. The user's own clauses always stay in the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.dsl.leaves import Leaf
from qd_middleware.dsl.plan import Pin, Plan, Reading
from qd_middleware.dsl.query_text import QueryText
from qd_middleware.dsl.search_fields import BY_NAME
from qd_middleware.dsl.text_clauses import Boosted, Part, TextClause
from qd_middleware.dsl.tree import Node, Other, anonymous, parse
from qd_middleware.util.json_types import Json


@dataclass(frozen=True)
class Rewriter:
    plan: Plan
    query_text: QueryText

    def ranked(self, part: Part, loosen: bool = True, floor: float = 0.0) -> Json:
        """The query under the whole plan. Pins that are not above `floor` score zero."""
        if isinstance(part, Boosted):
            optional = part.branch.needed == 0
            return part.branch.holding(
                [self.ranked(each, loosen, floor) for each in part.must],
                [self.ranked(each, loosen and not optional, floor) for each in part.should],
            )
        if not isinstance(part, TextClause):
            return self.widened(part, loosen)
        query = self.widened(part.node, loosen)
        if self.plan.pins:
            query = pinned(query, self.plan.pins, part.weight, floor)
        if self.plan.relaxation and self.plan.relaxation.lift:
            full = anonymous(self.widened(part.node, loosen=False))
            lift = _worth(self.plan.relaxation.lift * part.weight, full)
            query = {"bool": {"must": [query], "should": [lift]}}
        return query

    def widened(self, node: Node, loosen: bool = True) -> Json:
        """The query under the plan's correction and relaxation."""
        if isinstance(node, Other):
            return node.raw
        if isinstance(node, Leaf):
            return self._widened_leaf(node, loosen)
        # Optional clauses reward full matches, and must go on doing so.
        return node.holding(
            [self.widened(each, loosen) for each in node.must],
            [self.widened(each, loosen and node.needed != 0) for each in node.should],
        )

    def corrected(self, leaf: Leaf) -> Leaf:
        return leaf if self.plan.text is None else self._saying(leaf, self.plan.text)

    def respelled(self, leaf: Leaf) -> Json:
        """The clause as typed, or in any of the plan's readings."""
        return self._widened_leaf(leaf, loosen=False)

    def echoed(self, section: Any) -> Any:
        """A `highlight` or `rescore` section, with its own copies of the text widened too."""
        if isinstance(section, list):
            return [self.echoed(each) for each in section]
        if not isinstance(section, dict):
            return section
        return {
            key: self._echo(value, loosen=key == "highlight_query")
            if key in ("highlight_query", "rescore_query")
            else self.echoed(value)
            for key, value in section.items()
        }

    def _echo(self, query: Any, loosen: bool) -> Any:
        try:
            return self.widened(
                parse(query, BY_NAME, lambda leaf: self.query_text.typed in leaf.text), loosen
            )
        except Unreadable:
            return query

    def _saying(self, leaf: Leaf, text: str) -> Leaf:
        typed = self.query_text.typed
        return replace(leaf, text=leaf.text.replace(typed, text)) if typed in leaf.text else leaf

    def _widened_leaf(self, leaf: Leaf, loosen: bool) -> Json:
        as_typed, readings, plan = leaf.saying(leaf.text), [], self.plan
        for reading in plan.readings or ([Reading(plan.text)] if plan.text else []):
            if (other := self._saying(leaf, reading.text)).text != leaf.text:
                readings.append(other.on_its_search_fields(_with_whole_forms(other, reading)))
        leaf = self.corrected(leaf)
        if loosen and (relaxation := self.plan.relaxation) and leaf.is_conjunctive:
            filters = leaf.without(relaxation.optional)
            filters += map(leaf.all_words, relaxation.required)
            loosened = {"bool": {"must": [leaf.any_word(leaf.plain_text)], "filter": filters}}
            readings.append(leaf.on_its_search_fields(loosened))
        if loosen:
            readings += _scored(self.plan.similar)
        if not readings:
            return leaf.raw
        name = {"_name": leaf.options["_name"]} if "_name" in leaf.options else {}
        return {"dis_max": {"queries": [as_typed, *readings], **name}}


def _with_whole_forms(leaf: Leaf, reading: Reading) -> Json:
    query, forms = leaf.saying(leaf.text), reading.forms
    if leaf.requires_every_word:
        filters = [leaf.phrase(form.text) for form in forms if form.is_phrase]
    elif all(form.text.isalpha() for form in forms):
        filters = []
    else:
        some = [(leaf.phrase if form.is_phrase else leaf.all_words)(form.text) for form in forms]
        filters = [{"bool": {"should": some}}]
    return {"bool": {"must": [query], "filter": filters}} if filters else query


def pinned(query: Json, pins: Sequence[Pin], weight: float, floor: float) -> Json:
    """The same matches, with each pinned document's score zeroed and then set."""
    by_index: dict[str | None, list[Pin]] = {}
    for pin in pins:
        by_index.setdefault(pin.index, []).append(pin)
    groups: list[Json] = []
    scores: list[Json] = []
    for index, group in by_index.items():
        ids = _ids([pin.id for pin in group])
        each = [_ids([pin.id], boost=pin.score * weight) for pin in group if pin.score > floor]
        if index is not None:
            within = {"term": {"_index": index}}
            ids = {"bool": {"filter": [within, ids]}}
            some = {"bool": {"filter": [within], "should": each, "minimum_should_match": 1}}
            each = [some] if each else []
        groups.append(ids)
        scores += each
    negative = groups[0] if len(groups) == 1 else {"bool": {"should": groups}}
    zeroed = {"boosting": {"positive": query, "negative": negative, "negative_boost": 0}}
    return {"bool": {"must": [zeroed], "should": scores}}


def among(query: Json, pins: Sequence[Pin]) -> Json:
    """Those of the pinned documents that the query matches, each with its pin's score."""
    return {"bool": {"filter": [query], "should": _scored(pins), "minimum_should_match": 1}}


def _scored(pins: Sequence[Pin]) -> list[Json]:
    """A clause for each document, which matches it alone."""
    return [
        _ids([pin.id], boost=pin.score)
        if pin.index is None
        else {
            "bool": {
                "must": _ids([pin.id], boost=pin.score),
                "filter": {"term": {"_index": pin.index}},
            }
        }
        for pin in pins
    ]


def _ids(ids: list[str], **options: float) -> Json:
    return {"ids": {"values": ids, **options}}


def _worth(score: float, query: Json) -> Json:
    return {"constant_score": {"filter": query, "boost": float(score)}}
