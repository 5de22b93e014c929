"""A search whose text was found, under a plan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from propcache.api import cached_property

from qd_middleware.dsl.envelope import Envelope, digest
from qd_middleware.dsl.plan import PLACED, UNCHANGED, Pin, Plan
from qd_middleware.dsl.query_text import QueryText
from qd_middleware.dsl.rewriting import Rewriter, among
from qd_middleware.dsl.side_queries import SideQueries
from qd_middleware.dsl.text_clauses import Part, TextClause, can_be_pinned, divide, nominal_weight
from qd_middleware.dsl.tree import Node, leaves
from qd_middleware.http.messages import Request
from qd_middleware.util.json_types import Json
from qd_middleware.util.reasons import Reason

TOP = 10
"""The number of top scores that the early exit reads."""
_SPARE_PINS = 3
"""In case a pinned document has been deleted, or is one that the search does not match."""
_BESIDE_THE_HITS = ("aggs", "aggregations", "suggest")


@dataclass
class TextSearch:
    """Everything is worked out when first asked for, because most searches need little."""

    envelope: Envelope = field(repr=False)  # It holds credentials.
    tree: Node
    plan: Plan = UNCHANGED
    _planned: "TextSearch | None" = field(default=None, repr=False, compare=False)

    def under(self, plan: Plan) -> "TextSearch":
        """The original search under this plan, which replaces any earlier one."""
        if self._planned is None or self._planned.plan != plan:
            self._planned = TextSearch(self.envelope, self.tree, plan)
        return self._planned

    @property
    def index(self) -> str:
        return self.envelope.target.index

    @cached_property
    def query_text(self) -> QueryText:
        return QueryText(self.tree, self.plan.text)

    @property
    def text(self) -> str:
        return self.query_text.text

    @property
    def plain_text(self) -> str:
        return self.query_text.plain

    @property
    def shown_text(self) -> str:
        return self.text if self.plan.shown is None else self.plan.shown

    @cached_property
    def queries(self) -> SideQueries:
        return SideQueries(self.tree, self._clauses, self.envelope.post_filters, self._rewriter)

    @cached_property
    def key(self) -> bytes:
        """Equal for the pages of one search, whoever sends them."""
        envelope = self.envelope
        ranking = [envelope.body.get(name) for name in ("query", "post_filter", "indices_boost")]
        search_type = envelope.parameters.get("search_type")
        order = self.unranked or envelope.sorting
        return digest(self.index, ranking, search_type, order, envelope.wants_senses)

    @cached_property
    def unranked(self) -> Reason | None:
        """Why the hits must not be reordered, or None if they may be."""
        obstacle = self.envelope.order_obstacle()
        return obstacle or (None if can_be_pinned(self._clauses) else Reason.OWN_SCORING)

    @property
    def boosted(self) -> bool:
        """True if something besides the text takes part in the scores, or goes before them."""
        plain = isinstance(self._clauses, TextClause) and not self.envelope.sorting.tiers
        return not plain or bool(self.envelope.body.get("indices_boost"))

    @property
    def on_other_fields(self) -> bool:
        """True if the text is also matched against a field such as `title.raw` or `sku`."""
        return any(f not in leaf.search_fields for leaf in leaves(self.tree) for f in leaf.fields)

    @cached_property
    def weight(self) -> float:
        """The factor by which the query's boosts multiply the text's scores."""
        weight = nominal_weight(self._clauses)
        return weight if 0 < weight < math.inf else 1.0

    @cached_property
    def reply_holds_top(self) -> bool:
        """True if the caller's own reply will show the text's top scores."""
        envelope = self.envelope
        return not envelope.later_page and envelope.size >= TOP and self._lists_text_scores

    def request(self) -> Request:
        """What to send in the caller's name."""
        return self.envelope.request if self.plan == UNCHANGED else self._rewritten

    @cached_property
    def abridged(self) -> tuple[Request, set[str]] | None:
        """A cheaper request that sets only the scores down to a little past this page.

        It is right if it fills the page with ids from among those that come with it.
        """
        envelope, pins = self.envelope, self.plan.pins
        end = envelope.offset + envelope.size + _SPARE_PINS
        if end >= min(len(pins), PLACED + 1) or self.plan.relaxation or not self._lists_text_scores:
            return None
        if envelope.aggregates_scores() or "search_after" in envelope.body:
            return None
        query = self._rewriter.ranked(self._clauses, floor=pins[end].score)
        return self._carrying(query), {pin.id for pin in pins[:end]}

    @property
    def keeps_all_but_the_order(self) -> bool:
        """True if the reply to the original differs from the plan's only in its hits' scores."""
        envelope = self.envelope
        shows_scoring = envelope.aggregates_scores() or envelope.option("explain") is not None
        reformatted = "pretty" in envelope.parameters
        return self.reply_holds_top and not (self.plan.widens or shows_scoring or reformatted)

    def only(self, pins: Sequence[Pin], size: int) -> Request:
        """A request for the best of those documents that the search matches, and for no facets."""
        body = {k: v for k, v in self.envelope.body.items() if k not in _BESIDE_THE_HITS}
        return self.envelope.carrying(body | {"query": among(body["query"], pins), "size": size})

    @cached_property
    def _rewritten(self) -> Request:
        return self._carrying(self._rewriter.ranked(self._clauses))

    def _carrying(self, query: Json) -> Request:
        body = {**self.envelope.body, "query": query}
        if self.plan.widens:
            for section in body.keys() & {"highlight", "rescore"}:
                body[section] = self._rewriter.echoed(body[section])
        return self.envelope.carrying(body)

    @property
    def _lists_text_scores(self) -> bool:
        """True if the reply lists hits by the text's scores, and nothing else moves them."""
        hidden = "filter_path" in self.envelope.parameters or self.envelope.body.get("collapse")
        return not (self.unranked or self.boosted or hidden or self.envelope.is_logged)

    @cached_property
    def _clauses(self) -> Part:
        return divide(self.tree)

    @cached_property
    def _rewriter(self) -> Rewriter:
        return Rewriter(self.plan, self.query_text)
