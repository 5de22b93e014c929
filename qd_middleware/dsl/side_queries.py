"""The queries that side requests make from a caller's search."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from propcache.api import cached_property

from qd_middleware.dsl.field_groups import FieldGroup, Nesting, field_groups, nested_leaves, within
from qd_middleware.dsl.leaves import Leaf
from qd_middleware.dsl.rewriting import Rewriter, pinned
from qd_middleware.dsl.text_clauses import Part, text_scored
from qd_middleware.dsl.tree import Node, anonymous, leaves
from qd_middleware.dsl.visibility import all_of, filters_of
from qd_middleware.text.words import words
from qd_middleware.util.json_types import Json

_FIELDS_IN_A_PATTERN = 20


@dataclass
class SideQueries:
    tree: Node
    clauses: Part
    post_filters: list[Json]
    rewriter: Rewriter
    keeps_filters: bool = True

    @cached_property
    def unfiltered(self) -> "SideQueries":
        """The same with no `filters`. `matches` and `probe` always keep theirs."""
        return replace(self, keeps_filters=False)

    @cached_property
    def before_post_filter(self) -> "SideQueries":
        return replace(self, post_filters=[])

    @cached_property
    def matches(self) -> Json:
        """What the search matches before `post_filter`, scored by the text alone."""
        query: Json = anonymous(text_scored(self.clauses, self.rewriter.widened))
        return query

    @cached_property
    def probe(self) -> Json:
        """What the search returns, scored by the text alone."""
        if not self.post_filters:
            return self.matches
        return {"bool": {"must": [self.matches], "filter": anonymous(self.post_filters)}}

    @property
    def ranked(self) -> Json:
        """`probe`, with the plan's pins."""
        pins = self.rewriter.plan.pins
        return pinned(self.probe, pins, 1, 0) if pins else self.probe

    @cached_property
    def filters(self) -> list[Json]:
        """All that the request demands besides the text."""
        filters: list[Json] = anonymous(filters_of(self.tree) + self.post_filters)
        return filters if self.keeps_filters else []

    @property
    def filter(self) -> Json:
        """The documents that the request could show, given another text."""
        return all_of(self.filters)

    def filtered(self, query: Json) -> Json:
        return {"bool": {"must": query, "filter": self.filter}}

    @property
    def text(self) -> Json:
        """The documents that match the text, whatever else the request demands."""
        query: Json = anonymous(self._best_deciding(self.rewriter.respelled))
        return query

    def best_clause(self, render: Callable[[Leaf], Json]) -> Json:
        """The best of the clauses that decide what matches, each rendered another way."""
        return self._best_deciding(lambda leaf: render(self.rewriter.corrected(leaf)))

    def _best_deciding(self, render: Callable[[Leaf], Json]) -> Json:
        deciding = list(leaves(self.tree, deciding=True))
        clauses = [(n, leaf) for n, leaf in nested_leaves(self.tree) if leaf in deciding]
        return self._best([(nesting, render(leaf)) for nesting, leaf in clauses])

    def words(self, wanted: str | Iterable[str], search_only: bool = False, **options: Any) -> Json:
        """Matches plain words in the searched fields. `options` are those of `multi_match`."""
        text = wanted if isinstance(wanted, str) else " ".join(wanted)
        groups = self._search_groups if search_only else self._groups
        return self._best([(group.nesting, group.matching(text, options)) for group in groups])

    def unboosted(self, text: str) -> Json:
        """Matches plain words in the searched fields, with the engine's own scores."""
        return self._best([(g.nesting, g.unboosted().matching(text, {})) for g in self._groups])

    def terms(self, wanted: Sequence[str], default_fields: Sequence[str]) -> Json:
        """Matches any of many terms, unanalysed, in one clause for each search field."""
        clauses: list[tuple[Nesting, Json]] = [
            (group.nesting, {"terms": {name: wanted}})
            for group in self._search_groups
            for name in group.named(default_fields)
        ]
        return self._best(clauses) if clauses else {"match_none": {}}

    def written(self, form: str, search_only: bool = False, **options: Any) -> Json:
        """Matches a word, or several in turn."""
        phrase = {} if form.isalpha() else {"type": "phrase"}
        return self.words(form, search_only, **phrase, **options)

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The names and patterns of the searched fields. "*" stands for the index's default."""
        written = (name for leaf in leaves(self.tree) for name in leaf.searched_fields or "*")
        return tuple(dict.fromkeys(name.partition("^")[0] for name in written))

    @cached_property
    def clauses_per_word(self) -> int:
        """About how many of the engine's limited clauses one word takes in `words`."""
        every = (name for group in self._groups for name in group.fields or "*")
        return sum(_FIELDS_IN_A_PATTERN if "*" in name else 1 for name in every)

    def _best(self, clauses: list[tuple[Nesting, Json]]) -> Json:
        queries = [within(nesting, query, self.keeps_filters) for nesting, query in clauses]
        return queries[0] if len(queries) == 1 else {"dis_max": {"queries": queries}}

    @cached_property
    def _groups(self) -> list[FieldGroup]:
        """With the fields, such as a brand, on which the same words only boost a document."""
        typed = words(self.rewriter.query_text.typed)
        every = nested_leaves(self.tree, with_others=True)
        return field_groups((pair for pair in every if words(pair[1].text) == typed), False)

    @cached_property
    def _search_groups(self) -> list[FieldGroup]:
        return field_groups(nested_leaves(self.tree), search_only=True)
