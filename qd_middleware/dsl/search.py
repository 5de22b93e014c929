"""A search whose text was found, and the requests that can be made from it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from propcache.api import cached_property

from qd_middleware.dsl.envelope import Envelope, digest
from qd_middleware.dsl.leaves import Leaf
from qd_middleware.dsl.plan import UNCHANGED, Plan
from qd_middleware.dsl.rewriting import Rewriter
from qd_middleware.dsl.syntax import Role, Syntax, Word, Wording, wording
from qd_middleware.dsl.text_clauses import (
    Part,
    Share,
    can_be_pinned,
    divide,
    nominal_weight,
    text_scored,
)
from qd_middleware.dsl.tree import Node, anonymous, leaves, required_leaves
from qd_middleware.dsl.visibility import (
    Reach,
    all_of,
    conjuncts,
    filters_of,
    reaches,
    searched_fields,
)
from qd_middleware.http.messages import Request, header
from qd_middleware.text.words import words
from qd_middleware.util.json_types import Json

_FIELDS_IN_A_PATTERN = 20


@dataclass
class TextSearch:
    """Everything is worked out when first asked for: most searches are easy and need little."""

    envelope: Envelope = field(repr=False)  # It holds credentials.
    tree: Node
    offset: int
    size: int
    plan: Plan = UNCHANGED
    _planned: "TextSearch | None" = field(default=None, repr=False, compare=False)

    def under(self, plan: Plan) -> "TextSearch":
        """The original search under this plan, which replaces any earlier one."""
        if self._planned is None or self._planned.plan != plan:
            self._planned = TextSearch(self.envelope, self.tree, self.offset, self.size, plan)
        return self._planned

    # The text

    @cached_property
    def text(self) -> str:
        """As corrected so far, with its syntax."""
        return self._typed.text if self.plan.text is None else self.plan.text

    @cached_property
    def plain_text(self) -> str:
        """The text without query syntax and exclusions."""
        return self.text.strip() if self._typed.syntax is Syntax.PLAIN else self._wording.plain

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The names and patterns of the searched fields; "*" stands for the index's default."""
        written = (name for leaf in self._leaves for name in searched_fields(leaf) or ("*",))
        return tuple(dict.fromkeys(name.partition("^")[0] for name in written))

    @cached_property
    def prefix(self) -> bool:
        """True if the last word may be half-typed."""
        if self.text[-1].isspace() or not any(leaf.is_prefix for leaf in self._leaves):
            return False
        return words(self.text)[-1:] == words(self._typed.text)[-1:]  # A correction finishes it.

    @cached_property
    def conjunctive(self) -> bool:
        """True if `operator` or `minimum_should_match` restricts what matches."""
        return any(leaf.is_conjunctive for leaf in leaves(self.tree, deciding=True))

    @cached_property
    def loose_words(self) -> list[Word]:
        """The words that may be corrected, with their places in `text`."""
        return self._ordinary_words[:-1] if self.unfinished_word else self._ordinary_words

    @cached_property
    def droppable_words(self) -> list[Word]:
        """Those of `loose_words` that no explicit AND requires."""
        joined = {word.start for word in self._wording.words(Role.JOINED)}
        return [word for word in self.loose_words if word.start not in joined]

    @property
    def exact_words(self) -> list[Word]:
        """Those of quoted phrases and identifiers, which no rescue touches."""
        return self._wording.words(Role.EXACT)

    @cached_property
    def unfinished_word(self) -> Word | None:
        """The last word, if it would be loose but for being matched as a prefix."""
        last = self._ordinary_words[-1:] if self.prefix else []
        return last[0] if last and not self.text[last[0].end :].strip(")") else None

    # What the client asked for

    @property
    def index(self) -> str:
        return self.envelope.target.index

    @property
    def counts_only(self) -> bool:
        """True if the reply holds no hits."""
        return self.size == 0 or self.envelope.target.endpoint == "_count"

    @cached_property
    def decorated(self) -> bool:
        """True if it asks for aggregations or highlights, which a probe does without."""
        return not self.envelope.body.keys().isdisjoint(("aggs", "aggregations", "highlight"))

    @cached_property
    def wants_senses(self) -> bool:
        value = header(self.envelope.request.headers, "x-qd-senses") or ""
        return value.strip().lower() in ("true", "1", "yes", "on")

    @cached_property
    def unranked(self) -> str | None:
        """Why the hits must not be reordered, or None if they may be."""
        if self.counts_only:
            return "count_only"
        if self.envelope.body.get("rescore"):
            return "own_rescore"
        obstacle = self.envelope.sort_obstacle()
        return obstacle or (None if can_be_pinned(self._parts) else "own_scoring")

    @cached_property
    def reply_holds_top(self) -> bool:
        """True if the client's own reply will show the ten best scores of `probe_query`."""
        return self.offset == 0 and self.size >= 10 and self._shows_scores and not self.plan.pins

    @cached_property
    def reply_holds_total(self) -> bool:
        """True if the client's own reply will show how many documents `match_query` matches."""
        envelope = self.envelope
        tracked = str(envelope.option("track_total_hits", True)).lower()
        return (
            (tracked in ("true", "") or (tracked.isdecimal() and len(tracked) > 2))
            and "filter_path" not in envelope.parameters
            and not self._post_filters
        )

    # Keys for caches

    @cached_property
    def scope(self) -> bytes:
        """Who is asking, and where."""
        return self.envelope.scope()

    @cached_property
    def filters(self) -> frozenset[bytes]:
        """One digest for each condition of `filter_query`. Choosing a facet gives a superset."""
        return frozenset(map(digest, self._filters))

    @cached_property
    def reading_key(self) -> bytes:
        """Equal for searches that must read the text alike: re-sorted, counted, faceted."""
        return digest(self.scope, [leaf.raw for leaf in self._leaves])

    @cached_property
    def key(self) -> bytes:
        """Equal for the pages of one search."""
        body = self.envelope.body
        ranking = [body.get(name) for name in ("query", "post_filter", "indices_boost")]
        search_type = self.envelope.parameters.get("search_type")
        return digest(self.scope, ranking, search_type, self.unranked, self.wants_senses)

    # Queries and requests

    def request(self) -> Request:
        """What to send in the client's name."""
        return self.envelope.request if self.plan == UNCHANGED else self._rewritten

    @cached_property
    def abridged(self) -> tuple[Request, float] | None:
        """A request that costs the cluster less, as it only zeroes the pins below this page.

        Also the best score among those. The page is right if its last hit scores more, which it
        does unless documents have gone since the plan was made.
        """
        end, pins = self.offset + self.size, self.plan.pins
        if len(pins) <= end or self.plan.relaxation or not self._shows_scores:
            return None
        if self.envelope.aggregates_scores():
            return None
        floor = pins[end].score
        return self._carrying(self._rewriter.ranked(self._parts, floor=floor)), floor

    def side_request(self, body: Json) -> Request:
        """A plain search with the caller's credentials, indices and routing."""
        return self.envelope.side_request(body)

    @cached_property
    def match_query(self) -> Json:
        """What the search matches before `post_filter`, scored by the text alone."""
        query: Json = anonymous(text_scored(self._parts, self._rewriter.widened))
        return query

    @cached_property
    def probe_query(self) -> Json:
        """What the search matches, scored by the text alone."""
        if not self._post_filters:
            return self.match_query
        return {"bool": {"must": [self.match_query], "filter": anonymous(self._post_filters)}}

    @cached_property
    def weight(self) -> float:
        """The factor by which the query's boosts multiply the scores of `probe_query`."""
        weight = nominal_weight(self._parts)
        return weight if 0 < weight < math.inf else 1.0

    @cached_property
    def filter_query(self) -> Json:
        """The documents that this request could show, given another text."""
        return all_of(anonymous(self._filters))

    def word_query(self, wanted: str | Iterable[str], **options: Any) -> Json:
        """Matches plain words in the searched fields. `options` are those of `multi_match`."""
        text = wanted if isinstance(wanted, str) else " ".join(wanted)
        queries = [reach.matching(text, options) for reach in self._reaches]
        return queries[0] if len(queries) == 1 else {"dis_max": {"queries": queries}}

    @cached_property
    def clauses_per_word(self) -> int:
        """About how many of the engine's limited clauses one word takes in `word_query`."""
        every = (name for reach in self._reaches for name in reach.fields or "*")
        return sum(_FIELDS_IN_A_PATTERN if "*" in name else 1 for name in every)

    @cached_property
    def _rewritten(self) -> Request:
        return self._carrying(self._rewriter.ranked(self._parts))

    def _carrying(self, query: Json) -> Request:
        body = {**self.envelope.body, "query": query}
        if self.plan.text is not None or self.plan.relaxation:
            for section in body.keys() & {"highlight", "rescore"}:
                body[section] = self._rewriter.echoed(body[section])
        return self.envelope.carrying(body)

    @property
    def _shows_scores(self) -> bool:
        """True if the reply lists hits by the text's scores, and nothing else moves them."""
        envelope = self.envelope
        return (
            self.unranked is None
            and isinstance(self._parts, Share)
            and "filter_path" not in envelope.parameters
            and not envelope.body.get("collapse")
            and not envelope.body.get("indices_boost")
        )

    @cached_property
    def _leaves(self) -> list[Leaf]:
        return list(leaves(self.tree))

    @cached_property
    def _typed(self) -> Leaf:
        """The copy of the text that the client decorated least, in its strictest syntax."""
        if isinstance(self.tree, Leaf):
            return self.tree
        return min(self._leaves, key=lambda leaf: (len(leaf.text), -leaf.syntax))

    @property
    def _wording(self) -> Wording:
        return wording(self.text, self._typed.syntax)

    @cached_property
    def _ordinary_words(self) -> list[Word]:
        def is_phrase(leaf: Leaf) -> bool:
            return leaf.style == "phrase" or leaf.text.count('"') > self._typed.text.count('"')

        if all(map(is_phrase, self._leaves)) or any(map(is_phrase, required_leaves(self.tree))):
            return []
        return self._wording.words(Role.LOOSE, Role.JOINED)

    @cached_property
    def _parts(self) -> Part:
        return divide(self.tree)

    @cached_property
    def _post_filters(self) -> list[Json]:
        body = self.envelope.body
        return conjuncts(body["post_filter"]) if "post_filter" in body else []

    @cached_property
    def _filters(self) -> list[Json]:
        return filters_of(self.tree) + self._post_filters

    @cached_property
    def _reaches(self) -> list[Reach]:
        return reaches(self.tree)

    @cached_property
    def _rewriter(self) -> Rewriter:
        droppable: frozenset[str] = frozenset()
        if relaxation := self.plan.relaxation:
            droppable = frozenset(w.text for w in self.droppable_words) - set(relaxation.kept)
        return Rewriter(self.plan, self._typed.text, droppable, self.index)
