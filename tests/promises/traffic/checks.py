"""The promises that one reply can keep or break, checked against the engine's own result.

Each message begins with the number of its promise in docs/architecture.md.
"""

from dataclasses import dataclass
from urllib.parse import unquote

from tests.promises.caller import shown
from tests.promises.traffic.gateway import STAMP
from tests.promises.traffic.world import DOCUMENTS, SECRETS, VOCABULARY, Search, words


@dataclass
class Answer:
    """What a caller got for one search, alone or in a batch."""

    search: Search
    body: dict
    result: dict
    route: frozenset[str]
    """Empty if it passed."""
    query: str
    faulted: bool

    def __str__(self):
        said = f"{sorted(self.route)} {self.query!r}, {self.total} hits, {self.ids}"
        return f"{self.search}{', with a fault' * self.faulted}: {said}"

    @property
    def hits(self):
        return self.result["hits"]["hits"]

    @property
    def ids(self):
        return [hit["_id"] for hit in self.hits]

    @property
    def total(self):
        return self.result["hits"]["total"]["value"]

    @property
    def is_first_page(self):
        return not (self.body.get("from") or "search_after" in self.body)


def per_item(reply, name, items):
    """The values of one of the proxy's headers, one for each item."""
    value = reply.headers.get(name)
    return [unquote(each) for each in value.split(";")] if value else [""] * items


def check_requests(person, visits):
    assert {visit.endpoint for visit in visits} <= {"_search", "_msearch", "_count"}, "7: a write"
    for visit in visits:
        names = ("Authorization", "X-Shop")
        sent = tuple((k, v) for k, v in visit.request.headers.items() if k in names)
        assert sent == person.headers, "6: a request in another's name"


def check_nothing_is_resent(visits):
    own = [visit for visit in visits if not visit.is_side]
    assert all(visit.fault != "429" for visit in own[:-1]), "5: sent again after a 429"


def check_untouched(reply, sent, visits):
    """The reply is, to the byte, one that the engine gave to the caller's own bytes."""
    own = [visit.reply for visit in visits if visit.request.body == sent and visit.reply]
    assert (reply.status, reply.body) in [(each.status, each.body) for each in own], "1: changed"
    assert reply.headers[STAMP[0]] == STAMP[1], "1: a header was lost"


def check_nothing_leaks(person, texts, reply):
    known = VOCABULARY[person.tenant] | words(" ".join(texts))
    assert words(unquote(reply.headers.get("X-QD-Query", ""))) <= known, "6: a hidden word"
    assert not any(word in shown(reply) for word in set(SECRETS.values()) - known), "6: a secret"


def check_answer(answer, own, matches):
    """`own` is the engine's result for the same body, and `matches` are all the ids it matches."""
    search, route = answer.search, answer.route
    assert all(map(search.allows, answer.ids)), "3, 6: a hit outside the filters"
    assert not (search.is_lookup and route), "2: a lookup was rescued"
    if not route:
        assert answer.ids == [hit["_id"] for hit in own["hits"]["hits"]], "1: other hits"
    if route.isdisjoint({"spelling", "relaxation", "meaning"}):
        assert answer.total == len(matches), "3: reordering changed the total"
        assert set(answer.ids) <= matches, "3: reordering added a match"
        assert answer.result.get("aggregations") == own.get("aggregations"), "3: other facets"
    assert answer.total >= len(matches), "3: a match was lost"
    if "relaxation" in route:
        assert search.may_be_loosened, "3: a negation or a model number was loosened"
        assert not matches, "3: a search with hits was loosened"
        assert answer.query or not answer.total, "3: the reply does not say what was required"
    if "meaning" in route:
        assert search.may_be_loosened and not matches, "3: meaning stood in for what it may not"
    if search.sort == "price":
        keys = [(DOCUMENTS[id]["price"], DOCUMENTS[id]["sku"]) for id in answer.ids]
        assert keys == sorted(keys), "3: the caller's sort was not kept"
    if answer.is_first_page and (hits := own["hits"]["hits"]):
        exact = hits[0]["_source"]["title"].lower() == search.text.lower()
        assert not exact or answer.ids[0] == hits[0]["_id"], "3: an exact title fell"
