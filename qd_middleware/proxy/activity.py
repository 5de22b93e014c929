"""The proxy's counters and recent queries, kept by each worker and summed over all of them.

A worker counts in plain dictionaries, which needs no lock, and regularly writes them to its own
file. The files of workers that have exited are kept, so that no counter ever falls.
"""

import uuid
from bisect import bisect_left
from collections import defaultdict, deque
from contextlib import suppress
from pathlib import Path

import msgspec

from qd_middleware.config.settings import Settings
from qd_middleware.http.messages import Request, header
from qd_middleware.pipeline.narration import HARD
from qd_middleware.proxy.console_input import kibana_form
from qd_middleware.proxy.decision_log import NOT_NAMED
from qd_middleware.proxy.records import Event, Hits, content_of, encodable, searches_of
from qd_middleware.routing.decision import Decision
from qd_middleware.text.memo import remembered

LATENCY_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0)
DIFFICULTY_BUCKETS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)

_MAX_TEXT_LENGTH = 1000
_MAX_BODY_BYTES = 20_000  # The console keeps only the text of a longer search.

Key = tuple[str | int, ...]
"""A metric's name and its label values. A histogram adds a bucket's number, or "sum"."""


class RecentQuery(msgspec.Struct, frozen=True):
    time: float
    index: str | None
    text: str | None
    difficulty: float | None
    label: str | None
    route: tuple[str, ...]
    search: str | None
    """The whole request as Kibana writes it, if it was kept."""
    mode: str | None
    senses: bool


class Snapshot(msgspec.Struct, frozen=True):
    counts: list[tuple[Key, float]]
    recent: list[RecentQuery]


class Activity:
    def __init__(self, settings: Settings, shared: Path | None) -> None:
        self.counts: defaultdict[Key, float] = defaultdict(float)
        self._recent: deque[RecentQuery] = deque(maxlen=settings.live.recent_queries)
        self._keeps_bodies = settings.live.log_bodies
        self._file = shared and shared / f"{uuid.uuid4().hex}.activity"
        # Label by the matching `[index]` entry, since callers' index expressions are unbounded.
        self._entry_for = remembered(settings.entry_for)

    def record(self, event: Event) -> None:
        searches = None
        for number, decision in enumerate(event.decisions):
            if decision.reason == NOT_NAMED:
                continue
            self._count(decision, event.hits[number], event.arm)
            listed = decision.route or (decision.difficulty or 0) >= HARD
            if listed and decision.text and self._recent.maxlen:
                searches = searches or searches_of(event)
                self._recent.append(self._recent_query(event, decision, searches[number]))

    def _count(self, decision: Decision, hits: Hits, arm: str) -> None:
        counts = self.counts
        index = (decision.index is not None and self._entry_for(decision.index)) or ""
        route = ",".join(decision.route) or "pass"
        counts["searches", index, arm, decision.label or "", route] += 1
        counts["results", index, arm, _found(hits.before), _found(hits.after)] += 1
        counts["cluster_searches", index] += decision.searches
        if decision.reason:
            counts["reasons", index, decision.reason] += 1
        if decision.remembered:
            counts["remembered", index] += 1
        rescued, seconds = "true" if decision.route else "false", decision.added_ms / 1000
        counts["added_seconds", index, rescued, bisect_left(LATENCY_BUCKETS, seconds)] += 1
        counts["added_seconds", index, rescued, "sum"] += seconds
        if (difficulty := decision.difficulty) is not None:
            counts["difficulty", index, bisect_left(DIFFICULTY_BUCKETS, difficulty)] += 1
            counts["difficulty", index, "sum"] += difficulty

    def _recent_query(
        self, event: Event, decision: Decision, search: Request | None
    ) -> RecentQuery:
        headers, pasted = event.request.headers, None
        if self._keeps_bodies and search and len(search.body) <= _MAX_BODY_BYTES:
            endpoint = "_count" if "/_count" in search.target.partition("?")[0] else "_search"
            parameters, body = content_of(search)
            if len(body or "") <= _MAX_BODY_BYTES and (body or not search.body):
                pasted = kibana_form(decision.index or "", endpoint, parameters, body)
        return RecentQuery(
            event.time,
            encodable(decision.index),
            encodable((decision.text or "")[:_MAX_TEXT_LENGTH]),
            decision.difficulty,
            decision.label,
            decision.route,
            pasted,
            encodable(header(headers, "x-qd-mode")),
            bool(decision.senses),
        )

    def publish(self) -> None:
        """Let the other workers see this one's counts."""
        if self._file:
            # This runs on the event loop and the file is temporary, so it skips fsync.
            with suppress(OSError):
                temporary = self._file.with_suffix(".draft")
                temporary.write_bytes(msgspec.json.encode(self._snapshot()))
                temporary.replace(self._file)

    def of_all_workers(self) -> Snapshot:
        # Publish first, so that another worker cannot answer the next scrape with lower counts.
        self.publish()
        snapshots = [self._snapshot()]
        for file in self._file.parent.glob("*.activity") if self._file else ():
            if file != self._file:
                with suppress(OSError, msgspec.DecodeError):
                    snapshots.append(msgspec.json.decode(file.read_bytes(), type=Snapshot))
        totals: dict[Key, float] = {}
        for key, count in (pair for each in snapshots for pair in each.counts):
            totals[key] = totals.get(key, 0) + count
        oldest_first = sorted((q for each in snapshots for q in each.recent), key=lambda q: q.time)
        latest = {(query.index, query.text): query for query in oldest_first}
        recent = sorted(latest.values(), key=lambda query: -query.time)
        return Snapshot(list(totals.items()), recent[: self._recent.maxlen])

    def _snapshot(self) -> Snapshot:
        return Snapshot(list(self.counts.items()), list(self._recent))


def _found(hits: int | None) -> str:
    return "unknown" if hits is None else "some" if hits else "none"
