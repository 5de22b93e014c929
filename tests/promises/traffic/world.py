"""A shop with two tenants, the callers that use it, and the searches that they send."""

import json
import re
from dataclasses import dataclass, replace

from tests.promises.products import BRANDS, FIELDS, VAGUE, any_word, products

MAPPINGS = {"properties": FIELDS | {"tenant": {"type": "keyword"}, "buyer": {"type": "text"}}}
SECRETS = {"acme": "nightingale", "zenith": "kestrelworks"}
"""A word that only that tenant's documents hold."""
_BUYERS = ("Maria Hernandez", "Jonathan Miller", "Anna Peterson")
_TRAPS = {
    "Desk Lamp": "Our first model, still in production after forty years.",
    "Desk lamp bulb": "A spare bulb for a desk lamp, giving bright light.",
    "Desk lamp shade": "A shade for a desk lamp that softens the light.",
    "Peanut cookies": "Cookies full of roasted peanut.",
    "Raisin cookies": "Cookies with raisins.",
    "Filter cartridge QF-B1": "Spare cartridge QF-B1.",
}


def _documents():
    rows = [doc | {"tenant": tuple(SECRETS)[n % 2]} for n, doc in enumerate(products().values())]
    for tenant, secret in SECRETS.items():
        own = {f"The {secret} {thing}": f"A warm {thing} by {secret}." for thing in ("coat", "hat")}
        rows += [{"title": k, "body": v, "tenant": tenant} for k, v in (_TRAPS | own).items()]
    return {
        f"d{n}": {"brand": BRANDS[n % 5], "price": 10, "buyer": _BUYERS[n % 3]}
        | row
        | {"sku": f"{n:03}"}
        for n, row in enumerate(rows)
    }


DOCUMENTS = _documents()


def words(text):
    return set(re.findall(r"[a-z]+", text.lower()))


@dataclass(frozen=True)
class Person:
    """A caller. The gateway reads its tenant from a header, or else its searches filter by it."""

    tenant: str
    known_by: str
    """The header Authorization, the header X-Shop, or "filter"."""
    behind_cdn: bool
    """Each of its requests gets a header with a new value."""

    @property
    def headers(self):
        return () if self.known_by == "filter" else ((self.known_by, self.tenant),)

    @property
    def credentials(self):
        return dict(self.headers).get("Authorization")

    def sees(self, id):
        return DOCUMENTS[id]["tenant"] == self.tenant


PEOPLE = [
    Person(tenant, known_by, behind_cdn)
    for tenant in SECRETS
    for known_by in ("Authorization", "X-Shop", "filter")
    for behind_cdn in (False, True)
]
VOCABULARY = {
    tenant: words(" ".join(json.dumps(d) for d in DOCUMENTS.values() if d["tenant"] == tenant))
    for tenant in SECRETS
}

SORTS = {
    "score": None,
    "score, then sku": ["_score", {"sku": "asc"}],
    "price": [{"price": "asc"}, {"sku": "asc"}],
}
_PLAIN = (VAGUE, "desk lamp", "keeps you dry in the hills", "gift for a cook", "warm coat")
_TYPOS = ("gardn hose", "warm blankit", "ofice chair", "nightingal", "kestrelwoks hat")
_TOO_NARROW = ("large yoga mat", "red wool camping blanket", "big lether wallet", "blue wall clock")
_NEVER_LOOSENED = ("cookies without peanut", "peanut free cookies", "filter cartridge QF-B9")
_LOOKUPS = ("Maria Fernandez", "Jonathon Miller", "Anna Peterson")


@dataclass(frozen=True)
class Search:
    person: Person
    text: str
    operator: str
    brand: str | None = None
    sort: str = "score"
    mode: str = "auto"

    @classmethod
    def pick(cls, random):
        text = random.choice(_PLAIN * 2 + _TYPOS * 2 + _TOO_NARROW * 2 + _NEVER_LOOSENED + _LOOKUPS)
        either = text in _PLAIN + _TYPOS
        return cls(
            random.choice(PEOPLE),
            text,
            random.choice(("or", "or", "and")) if either else "and",
            random.choice((None, None, None, random.choice(BRANDS))),
            random.choice(("score", "score", *SORTS)),
            random.choice(("auto", "auto", "always")),
        )

    @property
    def is_lookup(self):
        return self.text in _LOOKUPS

    @property
    def may_be_loosened(self):
        return self.operator == "and" and self.text not in _NEVER_LOOSENED

    def within(self, brand):
        return replace(self, brand=brand)

    def allows(self, id):
        return self.person.sees(id) and self.brand in (None, DOCUMENTS[id]["brand"])

    @property
    def query(self):
        text = any_word(self.text, operator=self.operator)
        if self.is_lookup:
            text = {"match": {"buyer": {"query": self.text, "operator": self.operator}}}
        terms = {"tenant": None if self.person.headers else self.person.tenant, "brand": self.brand}
        filters = [{"term": {name: value}} for name, value in terms.items() if value]
        return {"bool": {"must": text, "filter": filters}} if filters else text

    def body(self, **rest):
        """No side request needs `version`, so it marks the caller's own search and its rewrites."""
        sort = {"sort": SORTS[self.sort]} if SORTS[self.sort] else {}
        return {"query": self.query, "version": True, **sort, **rest}
