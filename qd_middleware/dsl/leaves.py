"""The clauses that hold text: `match`, `multi_match`, `query_string` and their kin."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

from msgspec import Raw

from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.dsl.bodies import listed
from qd_middleware.dsl.search_fields import SearchFields, completes
from qd_middleware.dsl.syntax import Role, Syntax, Term, Wording, spliced, wording
from qd_middleware.util.json_types import Json
from qd_middleware.util.reasons import Reason

LONGEST_TEXT = 4096
"""Characters."""

_ONE_FIELD = frozenset({"match", "match_phrase", "match_phrase_prefix", "match_bool_prefix"})
_SYNTAXES = {"query_string": Syntax.LUCENE, "simple_query_string": Syntax.SIMPLE}
TEXT_KINDS = _ONE_FIELD | {"multi_match", "combined_fields", *_SYNTAXES}
_BAGS_OF_WORDS = ("best_fields", "most_fields", "cross_fields")
_HOW_TO_ANALYSE = ("analyzer", "lenient", "auto_generate_synonyms_phrase_query")


@dataclass(slots=True)
class Leaf:
    kind: str
    field: str | None
    """Set for the kinds that are keyed by their one field."""
    options: Json
    text: str
    weighted_fields: tuple[str, ...]
    """As written, boosts included. Empty for the index's default fields."""
    raw: Json
    search_fields: SearchFields

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(field.partition("^")[0] for field in self.weighted_fields) or ("*",)

    @property
    def syntax(self) -> Syntax:
        return _SYNTAXES.get(self.kind, Syntax.PLAIN)

    @property
    def wording(self) -> Wording:
        return wording(self.text, self.syntax, self.search_fields)

    @property
    def plain_text(self) -> str:
        return self.text.strip() if self.syntax is Syntax.PLAIN else self.wording.plain

    @property
    def named_fields(self) -> list[str]:
        """Its fields, and those that its query syntax names."""
        terms = () if self.syntax is Syntax.PLAIN else self.wording.terms
        return [*self.fields, *(term.field.replace("\\", "") for term in terms if term.field)]

    @property
    def searched_fields(self) -> tuple[str, ...]:
        """The fields that its words reach, with their boosts. Empty for the index's default."""
        sought = () if self.syntax is Syntax.PLAIN else self.wording.sought
        named = tuple(term.field.replace("\\", "") for term in sought if term.field)
        return named if named and len(named) == len(sought) else self.weighted_fields

    @property
    def on_search_fields(self) -> bool:
        if self.field is not None:
            return self.field in self.search_fields
        return any(field in self.search_fields for field in self.searched_fields or "*")

    @property
    def style(self) -> str:
        """Its `multi_match` type, or what amounts to one."""
        return str(self.options.get("type", self.kind)).removeprefix("match_")

    @property
    def is_prefix(self) -> bool:
        return (
            self.style.endswith("prefix")
            or (self.syntax is not Syntax.PLAIN and self.text.rstrip(")").endswith("*"))
            or any(map(completes, self.fields))
        )

    @property
    def requires_every_word(self) -> bool:
        operator = self.options.get("operator", self.options.get("default_operator"))
        return str(operator).lower() == "and"

    @property
    def is_conjunctive(self) -> bool:
        """True if it asks for more than any one word, and is not a phrase."""
        minimum = str(self.options.get("minimum_should_match", 1))
        restricts = self.requires_every_word or minimum not in ("0", "1", "None")
        return restricts and not self.style.startswith("phrase")

    @property
    def weight(self) -> float:
        """The factor by which its boosts multiply a plain `match` on one field."""
        boosts = [as_boost(field.partition("^")[2]) for field in self.weighted_fields] or [1.0]
        adds = self.style in ("most_fields", "bool_prefix", "simple_query_string")
        return as_boost(self.options.get("boost")) * (sum(boosts) if adds else max(boosts))

    def saying(self, text: str, **changes: Any) -> Json:
        """This clause with another text, and without its name."""
        options = {**self.options, "query": text, **changes}
        options.pop("_name", None)
        return {self.kind: options if self.field is None else {self.field: options}}

    def all_words(self, text: str) -> Json:
        """A clause on the same fields that needs every word that the analyzer keeps."""
        return self.any_word(text, operator="and", zero_terms_query="all")

    def phrase(self, text: str) -> Json:
        """A clause on the same fields that needs these words in turn."""
        options = {k: self.options[k] for k in ("analyzer", "lenient") if k in self.options}
        fields = {"fields": self.searched_fields} if self.searched_fields else {}
        return {"multi_match": {**options, **fields, "query": text, "type": "phrase"}}

    def on_its_search_fields(self, widened: Json) -> Json:
        """A widened copy, held to documents that have some of its words in a search field."""
        fields = tuple(field for field in self.weighted_fields if field in self.search_fields)
        if len(fields) in (0, len(self.weighted_fields)):
            return widened
        found = replace(self, weighted_fields=fields).any_word(self.plain_text)
        return {"bool": {"must": [widened], "filter": [found]}}

    def any_word(self, text: str, **changes: Any) -> Json:
        """A clause that scores as this one does, reads no syntax, and needs only one word."""
        kept = {k: self.options[k] for k in (*_HOW_TO_ANALYSE, "boost") if k in self.options}
        options = {**kept, "query": text, **changes}
        if self.field is not None:
            return {"match": {self.field: options}}
        if self.weighted_fields:
            options["fields"] = self.weighted_fields
        if self.kind == "combined_fields":
            return {self.kind: options}
        if self.style in _BAGS_OF_WORDS:
            options["type"] = self.style
        elif self.style in ("bool_prefix", "simple_query_string"):
            options["type"] = "most_fields"
        if "tie_breaker" in self.options:
            options["tie_breaker"] = self.options["tie_breaker"]
        return {"multi_match": options}

    def conditions(self) -> Json | None:
        """What is left when the user's words could be any: exclusions, `+` and `field:` terms."""
        if self.syntax is Syntax.PLAIN:
            return None
        roles = (Role.CONDITION, Role.EXCLUDED)
        return self._demanding([term for term in self.wording.terms if term.role in roles])

    def without(self, optional: Container[str]) -> list[Json]:
        """The filters that are left when these terms of the text need not match."""
        droppable = (Role.LOOSE, Role.EXACT)
        fixed = [t for t in self.wording.terms if t.role not in droppable or t.text not in optional]
        return [demanded] if (demanded := self._demanding(fixed)) else []

    def _demanding(self, terms: list[Term]) -> Json | None:
        """A filter for these terms of the text alone. It is never wider than they were in it."""
        if not terms:
            return None
        every_one: Json = {"default_operator": "and", "minimum_should_match": "0"}
        if self.syntax is Syntax.LUCENE:
            # The operators between terms stay in force, so the others become "anything".
            starts = {term.start for term in terms}
            others = [
                (t.start, t.end, " *:* ") for t in self.wording.terms if t.start not in starts
            ]
            text = spliced(self.text, others)
            counted = "minimum_should_match" in self.options
            return self.saying(text, **every_one) if counted else self.saying(text)
        text = " ".join(self.text[term.start : term.end] for term in terms)
        if self.syntax is Syntax.SIMPLE:
            return self.saying(text, **every_one)
        return self.saying(text, operator="and", minimum_should_match="0")


def as_boost(written: Any) -> float:
    try:
        return float(bytes(written) if isinstance(written, Raw) else written)
    except (TypeError, ValueError, OverflowError):
        return 1.0


def parse_leaf(kind: str, body: Json, raw: Json, search_fields: SearchFields) -> Leaf | None:
    """None if the clause holds a number, a date or the like in place of text."""
    field, options = None, body
    if kind in _ONE_FIELD:
        if len(body) != 1:
            raise Unreadable(Reason.MALFORMED)
        [(field, value)] = body.items()
        options = value if isinstance(value, dict) else {"query": value}
    text = options.get("query")
    if not isinstance(text, str):
        return None
    if len(text) > LONGEST_TEXT:
        raise Unreadable(Reason.TEXT_TOO_LONG)
    fields = [field] if field else listed(options.get("fields", options.get("default_field", [])))
    if not all(isinstance(name, str) and len(name) <= 512 for name in fields):
        raise Unreadable(Reason.MALFORMED)
    return Leaf(kind, field, options, text, tuple(fields), raw, search_fields)
