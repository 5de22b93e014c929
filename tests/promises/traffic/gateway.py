"""What the proxy takes for its cluster: it picks the tenant, notes each request, and can fail."""

import threading
from dataclasses import dataclass
from urllib.parse import urlsplit

from tests.proxy.talk import JSON, Seen

DEADLINE = 1.0
"""The proxy's, in seconds."""
STAMP = ("X-Gateway", "passed")


def _stall(exchange):
    if exchange.outwaits(1.5 * DEADLINE):
        exchange.forward([STAMP])


FAULTS = {
    "500": lambda exchange: exchange.fail(500),
    "429": lambda exchange: exchange.fail(429),
    "lost shard": lambda exchange: exchange.lose_shard(),
    "stall": _stall,
}


@dataclass
class Visit:
    """A request that reached the gateway."""

    request: Seen
    fault: str | None
    reply: Seen | None = None
    """The engine's, if no fault struck."""

    @property
    def is_side(self):
        return b'"version"' not in self.request.body and self.endpoint != "_count"

    @property
    def endpoint(self):
        return urlsplit(self.request.target).path.rpartition("/")[2]


class Gateway:
    def __init__(self, alias):
        self.alias = alias
        self._lock = threading.Lock()
        self.expect(None, 0)

    def expect(self, fault, number):
        """Start a new list of visits. The fault strikes the one with this number, from 0."""
        with self._lock:
            self.visits, self._fault, self._number = [], fault, number

    def confined(self, target, headers):
        """The target, on the alias that shows only the documents of the headers' tenant."""
        tenant = headers.get("Authorization") or headers.get("X-Shop")
        return target.replace(self.alias, f"{self.alias}-{tenant}") if tenant else target

    def __call__(self, exchange):
        seen = exchange.read()
        with self._lock:
            visit = Visit(seen, self._fault if len(self.visits) == self._number else None)
            self.visits.append(visit)
        seen.target = self.confined(seen.target, seen.headers)
        if visit.fault:
            return FAULTS[visit.fault](exchange)
        visit.reply = exchange.ask_engine()
        return exchange.reply(visit.reply.status, visit.reply.body, (*JSON, STAMP))
