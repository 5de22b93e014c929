"""The queries that side requests make from a caller's search."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from propcache.api import cached_property

from qd_middleware.dsl.rewriting import Rewriter
from qd_middleware.dsl.text_clauses import Part, text_scored
from qd_middleware.dsl.tree import Node, anonymous, leaves
from qd_middleware.dsl.visibility import (
    FieldGroup,
    all_of,
    field_groups,
    filters_of,
    searched_fields,
)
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

    def words(self, wanted: str | Iterable[str], **options: Any) -> Json:
        """Matches plain words in the searched fields. `options` are those of `multi_match`."""
        text = wanted if isinstance(wanted, str) else " ".join(wanted)
        queries = [group.matching(text, options, self.keeps_filters) for group in self._groups]
        return queries[0] if len(queries) == 1 else {"dis_max": {"queries": queries}}

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The names and patterns of the searched fields. "*" stands for the index's default."""
        written = (name for leaf in leaves(self.tree) for name in searched_fields(leaf) or ("*",))
        return tuple(dict.fromkeys(name.partition("^")[0] for name in written))

    @cached_property
    def clauses_per_word(self) -> int:
        """About how many of the engine's limited clauses one word takes in `words`."""
        every = (name for group in self._groups for name in group.fields or "*")
        return sum(_FIELDS_IN_A_PATTERN if "*" in name else 1 for name in every)

    @cached_property
    def _groups(self) -> list[FieldGroup]:
        return field_groups(self.tree)
