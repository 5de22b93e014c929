"""Random callers, whose page walks and facet clicks interleave, and what they may expect."""

import json
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field, replace

from tests.promises.caller import counts, lines
from tests.promises.products import BY_BRAND
from tests.promises.traffic import checks
from tests.promises.traffic.checks import Answer, per_item
from tests.promises.traffic.gateway import DEADLINE
from tests.promises.traffic.world import PEOPLE, Search
from tests.proxy.talk import JSON, NDJSON, encode, read_reply

_PAUSE_SECONDS = 1.0  # How long a worker sends no side request after a 429.
_STEPS_IN_A_PAUSE = 12  # The rest is waited out, or a fast machine would check less.
_FAULT_RATE = 0.1
_FIRST_PAGE_FAULT_RATE = 0.4
_FAULTS = ("stall", *("500", "lost shard") * 7, "429", *("500", "lost shard") * 7)
"""They strike in turn. Stalls and 429s are rare, because each takes a second."""
_FALLBACKS = {
    *("deadline", "overloaded", "cluster_busy", "cluster_error", "cluster_unreachable"),
    *("partial_results", "probe_refused", "rescue_refused", "request_budget", "error"),
}
_OPEN_WALKS = 6


@dataclass
class Walk:
    first: Answer
    by_cursor: bool
    hits: list = field(default_factory=list)

    def next_body(self):
        place = {"from": len(self.hits)}
        if self.by_cursor:
            place = {"search_after": self.hits[-1]["sort"]}
        return self.first.search.body(size=self.first.body["size"], **place)


class Traffic:
    """Each step is one caller's next request. `tally` counts what was checked and what was not."""

    def __init__(self, random, workers, gateway, shop):
        self.random, self.workers, self.gateway, self.shop = random, workers, gateway, shop
        self.tally = Counter()
        self.walks, self.facets, self.recent = [], [], []
        self.faults = deque(_FAULTS)
        self.first_pages = {}
        self.routes = defaultdict(set)
        self.paused_until = dict.fromkeys(workers, 0.0)
        self.steps_since_429 = 0
        self.settled = True
        """False after a fault, as a request that the proxy gave up may still arrive."""
        self.last = None

    def step(self):
        self.steps_since_429 += 1
        if self.steps_since_429 > _STEPS_IN_A_PAUSE:
            time.sleep(max(0, max(self.paused_until.values()) - time.monotonic()))
        actions = {
            self.begin_walk: 20 * (len(self.walks) < _OPEN_WALKS),
            self.turn_page: 40 * bool(self.walks),
            self.show_facets: 8,
            self.choose_facet: 10 * bool(self.facets),
            self.search_again: 12,
            self.send_batch: 6,
            self.count: 4,
        }
        self.random.choices(list(actions), list(actions.values()))[0]()

    def pick(self):
        """Half are a recent search again, by anyone, so that callers meet in the caches."""
        search = Search.pick(self.random)
        if self.recent and self.random.random() < 0.5:
            earlier = self.random.choice(self.recent)
            search = replace(earlier, person=self.random.choice([earlier.person, *PEOPLE[::2]]))
            search = replace(search, person=replace(search.person, behind_cdn=self.coin()))
        self.recent = [*self.recent[-7:], search]
        return search

    def coin(self):
        return self.random.random() < 0.5

    def search_again(self):
        search = self.pick()
        self.ask(search, search.body(size=10))

    def begin_walk(self):
        search = self.pick()
        body = search.body(size=self.random.choice((2, 3, 5, 10, 25)))
        first = self.ask(search, body, _FIRST_PAGE_FAULT_RATE)
        if first and first.hits:
            by_cursor = "sort" in body and self.random.random() < 0.85
            self.walks.append(Walk(first, by_cursor, first.hits))

    def turn_page(self):
        walk = self.walks.pop(self.random.randrange(len(self.walks)))
        page = self.ask(walk.first.search, walk.next_body())
        if page is None or (page.faulted and page.route != walk.first.route):
            self.tally["exempt: a later page met a fault, and is asked for again"] += 1
            self.walks.append(walk)
            return
        try:
            self.check_page(walk, page)
        except AssertionError:
            if not self.is_residual(walk.first):
                raise
            self.tally["exempt: a walk that fell back looks like one that did not"] += 1

    def check_page(self, walk, page):
        ids = [hit["_id"] for hit in walk.hits] + page.ids
        assert len(set(ids)) == len(ids), f"4: a hit came twice after {walk.first}"
        assert page.total == walk.first.total, f"4: the total changed after {walk.first}"
        if page.hits and len(ids) < page.total:
            walk.hits = walk.hits + page.hits
            if len(ids) < 12 * page.body["size"]:
                self.walks.append(walk)
        else:
            assert len(ids) == page.total, f"4: the walk ended early after {walk.first}"
            assert self.shop.matches(page.search) <= set(ids), "3: a match was lost"
            self.tally["walks to the end"] += 1
        self.tally["pages after a first page with a fault"] += walk.first.faulted
        how = "search_after" if walk.by_cursor else "from"
        self.tally[f"{'rescued' if page.route else 'other'} pages by {how}"] += 1

    def is_residual(self, first):
        """Its first page fell back, and one that its headers cannot tell from it did not."""
        me = first.search.person
        return first.faulted and any(
            route > first.route and (me.behind_cdn or other == me)
            for other, route in self.routes[self.key(first.search)]
        )

    def key(self, search):
        return json.dumps(search.query), search.mode, search.person.credentials

    def show_facets(self):
        search = self.pick().within(None)
        facets = self.ask(search, search.body(size=self.random.choice((0, 10)), **BY_BRAND))
        if facets and facets.total:
            self.facets = [*self.facets[-5:], facets]

    def choose_facet(self):
        facets = self.facets.pop(self.random.randrange(len(self.facets)))
        brand, count = self.random.choice(list(counts(facets.result, "brand").items()))
        search = replace(facets.search, brand=brand, sort=Search.pick(self.random).sort)
        chosen = self.ask(search, search.body(size=10))
        if facets.faulted or chosen is None or chosen.faulted:
            self.tally["exempt: a facet or its click met a fault"] += 1
            return
        assert chosen.total == count, f"4: the facet promised {count} in {facets}"
        self.tally["facet clicks"] += 1

    def send_batch(self):
        """A filtered search with its unfiltered facets, and perhaps a stranger."""
        search, other = self.pick(), Search.pick(self.random)
        chosen, whole = search.within(other.brand or "Halden"), search.within(None)
        items = [(chosen, chosen.body(size=10)), (whole, whole.body(size=0, **BY_BRAND))]
        if self.coin():
            other = replace(other, person=search.person, mode=search.mode)
            items.append((other, other.body(size=10)))
        if answers := self.ask_all(items, "_msearch"):
            count = counts(answers[1].result, "brand").get(chosen.brand, 0)
            assert count in (0, answers[0].total), f"4: the batch's facet promised {count}"
            self.tally["batches"] += 1

    def count(self):
        search = self.pick()
        listed = self.ask(search, search.body(size=0))
        sent = json.dumps({"query": search.query}).encode()
        reply, faulted = self.send([search], "_count", sent)
        if listed is None or listed.faulted or faulted:
            self.tally["exempt: a count or its search met a fault"] += 1
            return
        assert reply.json["count"] == listed.total, f"4: _count disagrees with {listed}"
        self.tally["counts"] += 1

    def ask(self, search, body, fault_rate=_FAULT_RATE):
        answers = self.ask_all([(search, body)], "_search", fault_rate)
        return answers and answers[0]

    def ask_all(self, items, endpoint, fault_rate=_FAULT_RATE):
        """The checked answers, or None if the cluster's own failure had to be relayed."""
        searches, bodies = zip(*items, strict=True)
        sent = lines(bodies) if endpoint == "_msearch" else json.dumps(bodies[0]).encode()
        reply, faulted = self.send(searches, endpoint, sent, fault_rate)
        if reply is None:
            return None
        results = reply.json.get("responses", [reply.json])
        routes, queries = (per_item(reply, f"X-QD-{k}", len(items)) for k in ("Route", "Query"))
        answers = [
            Answer(search, body, result, frozenset(route.split(",")) - {"pass"}, query, faulted)
            for search, body, result, route, query in zip(
                searches, bodies, results, routes, queries, strict=True
            )
        ]
        for answer in answers:
            own = self.shop.result(answer.search, answer.body)
            checks.check_answer(answer, own, self.shop.matches(answer.search))
            self.tally.update(f"route: {name}" for name in answer.route or ["pass"])
            if answer.is_first_page:
                self.check_first_page(answer)
        return answers

    def check_first_page(self, answer):
        """It is the same each time, whatever others have searched for and whatever failed."""
        search = answer.search
        self.routes[self.key(search)].add((search.person, answer.route))
        if not answer.faulted:
            anyone = replace(search, person=replace(search.person, behind_cdn=False))
            key = self.shop.index, anyone, json.dumps(answer.body)
            self.tally["first pages seen before"] += key in self.first_pages
            earlier = self.first_pages.setdefault(key, answer)
            same = (answer.total, answer.ids) == (earlier.total, earlier.ids)
            assert same, f"4, 5: the same search gave {earlier}"

    def send(self, searches, endpoint, sent, fault_rate=_FAULT_RATE):
        """The reply, unless it is a relayed failure, and whether a fault touched the request."""
        person, worker = searches[0].person, self.random.choice(self.workers)
        headers = [*person.headers, *(NDJSON if endpoint == "_msearch" else JSON)]
        headers += [("X-QD-Mode", searches[0].mode)]
        headers += [("CF-Ray", self.random.getrandbits(64))] * person.behind_cdn
        fault = self.faults[0] if self.random.random() < fault_rate else None
        self.gateway.expect(fault, self.random.choice((0, 0, 0, 1, 1, 2, 3)))

        started = time.monotonic()
        worker.sendall(encode("POST", f"/{self.gateway.alias}/{endpoint}", sent, headers))
        reply = read_reply(worker)
        visits, settled = list(self.gateway.visits), self.settled
        self.last = headers, sent, reply, visits
        struck = next((visit for visit in visits if visit.fault), None)
        faulted = self.is_faulted(reply, struck, worker, started)
        self.settled = not faulted
        self.tally["requests"] += 1

        checks.check_nothing_leaks(person, [search.text for search in searches], reply)
        if settled:
            checks.check_requests(person, visits)
        checks.check_nothing_is_resent(visits)
        if reply.status != 200 or b'"injected"' in reply.body:
            relayed = struck and not struck.is_side
            assert relayed and (struck.request.body == sent or struck.fault == "429"), "5: failed"
            self.tally["exempt: the caller's own search failed"] += 1
            return None, True
        stalled = struck and struck.fault == "stall" and struck.request.body == sent
        if set(reply.headers["X-QD-Route"].split(";")) == {"pass"} and not stalled:
            checks.check_untouched(reply, sent, visits)
        return reply, faulted

    def is_faulted(self, reply, struck, worker, started):
        """A fallback is excused only by a fault in this request, or by the pause after a 429."""
        if struck:
            self.tally[f"fault: {struck.fault}"] += 1
            self.faults.rotate(-1)
            if struck.fault == "429":
                self.paused_until[worker] = time.monotonic() + _PAUSE_SECONDS
                self.steps_since_429 = 0
            return True
        reasons = _FALLBACKS.intersection(per_item(reply, "X-QD-Reason", 1))
        if reasons == {"cluster_busy"} and started < self.paused_until[worker]:
            self.tally["fault: the pause after a 429"] += 1
            return True
        if reasons == {"deadline"} and time.monotonic() - started > DEADLINE / 2:
            self.tally["fault: a slow machine"] += 1
            return True
        assert not reasons, "5: a fallback with no fault"
        return False

    def report(self):
        """The last request and what came of it, for a failure's message."""
        headers, sent, reply, visits = self.last
        said = {name: value for name, value in reply.headers.items() if name.startswith("X-QD-")}
        trail = [("side" if each.is_side else "own", each.fault) for each in visits]
        return f"sent {headers} {sent.decode()}\ngot {reply.status} {said}\nthe cluster saw {trail}"
