"""What the pipeline decided about one search, and how a reply says so."""

from collections.abc import Sequence
from urllib.parse import quote

import msgspec

from qd_middleware.dsl.plan import UNCHANGED, Plan
from qd_middleware.http.messages import Headers, Reply
from qd_middleware.text.words import words
from qd_middleware.util.reasons import FAILURES, Reason


class Sense(msgspec.Struct, frozen=True):
    """One reading of an ambiguous query, to offer as a choice."""

    label: str
    query: str
    """The text to search for if the user picks it."""
    share: float
    """The share of the pool that has this sense."""


class Decision(msgspec.Struct, frozen=True, omit_defaults=True):
    index: str | None = None
    """The index expression, as the caller wrote it."""
    text: str | None = None
    """The user's text, if it was found."""
    difficulty: float | None = None
    """From 0 (easiest) to 1 (hardest)."""
    label: str | None = None
    """The class, such as "very_hard"."""
    route: tuple[str, ...] = ()
    """The strategies applied. Empty when the search passed."""
    reason: Reason | None = None
    """Why the pipeline abstained or fell back."""
    plan: Plan = UNCHANGED
    senses: tuple[Sense, ...] = ()
    notes: dict[str, str] = {}
    """Each strategy's account of what it did, and the router's."""
    predictors: dict[str, float] = {}
    remembered: bool = False
    """True when an earlier page, or the same search, had decided it."""
    searches: int = 1
    """The searches that the cluster ran for this request, the caller's own included."""
    added_ms: float = 0.0
    """Time spent beyond the one search that made the reply."""
    hits_as_typed: int | None = None
    """How many hits a widened search had before that, at least, if the pipeline saw it."""
    suggestion: str | None = None
    """A text that the user may have meant, and that was not searched for."""
    ambiguity: float | None = None
    """From 0 to 1: the chance that the query has several senses, where that was worked out."""
    confidence: float | None = None
    """From 0 to 1: the chance that the hits answer the query, where that was worked out."""

    @property
    def failed(self) -> bool:
        return self.reason in FAILURES

    @property
    def query(self) -> str | None:
        """The text that was required, when the search was widened."""
        if self.plan.shown is not None:
            return self.plan.shown
        return self.plan.text or (self.text if self.plan.relaxation else None)

    @property
    def dropped(self) -> list[str]:
        """The typed words that loosening did without."""
        typed, corrected = words(self.text or ""), words(self.plan.text or self.text or "")
        if not self.plan.relaxation:
            return []
        required = words(self.query or "")
        if len(typed) == len(corrected):
            return [a for a, b in zip(typed, corrected, strict=True) if not {a, b} & {*required}]
        return [word for word in typed if word in corrected and word not in required]

    def annotation(self) -> dict[str, object]:
        """The `qd` object of a reply."""
        return {
            "difficulty": self.difficulty and round(self.difficulty, 4),
            "class": self.label,
            "confidence": self.confidence and round(self.confidence, 4),
            "route": self.route,
            "reason": self.reason,
            "query": self.query,
            "dropped": self.dropped,
            "suggestion": self.suggestion,
            "senses": self.senses,
        }

    def summary(self) -> dict[str, object]:
        """For JSON output, under the names that the reply headers use."""
        return {
            "text": self.text,
            "difficulty": self.difficulty,
            "class": self.label,
            "ambiguity": self.ambiguity,
            "confidence": self.confidence,
            "route": self.route,
            "reason": self.reason,
            "query": self.query,
            "suggestion": self.suggestion,
            "senses": self.senses,
            "notes": self.notes,
        }

    def headers(self, with_query: bool = True) -> dict[str, str]:
        values = {"X-QD-Route": ",".join(self.route) or "pass"}
        if self.difficulty is not None:
            values["X-QD-Difficulty"] = f"{self.difficulty:.4f}"
        if self.confidence is not None:
            values["X-QD-Confidence"] = f"{self.confidence:.4f}"
        if self.label:
            values["X-QD-Class"] = self.label
        if self.reason:
            values["X-QD-Reason"] = self.reason
        if with_query and (query := self.query):
            values["X-QD-Query"] = quote(query, safe="", errors="replace")
        if self.senses:
            values["X-QD-Senses"] = quote(msgspec.json.encode(self.senses), safe="")
        return values


class Answer(msgspec.Struct, frozen=True):
    reply: Reply
    """The cluster's reply, with the `qd` object if that was asked for."""
    decisions: Sequence[Decision]
    """One for a search, one for each item of an `_msearch`; none if nothing was inspected."""
    offers_senses: bool = False
    """The caller asked for `X-QD-Senses`. It is too long a header to send unasked."""

    def headers(self) -> Headers:
        """What the proxy adds to the reply. An `_msearch` has a value per item, split by ";"."""
        if len(self.decisions) == 1:
            joined = self.decisions[0].headers()
        else:
            fit = sum(len(each.query or "") for each in self.decisions) <= _LONGEST_HEADER
            items = [decision.headers(with_query=fit) for decision in self.decisions]
            names = dict.fromkeys(name for item in items for name in item)
            joined = {name: ";".join(item.get(name, "") for item in items) for name in names}
        if not self.offers_senses:
            joined.pop("X-QD-Senses", None)
        # Clients and load balancers refuse a reply whose headers pass 8 KB or so.
        return tuple([field for field in joined.items() if len(field[1]) <= _LONGEST_HEADER])


_LONGEST_HEADER = 2048
