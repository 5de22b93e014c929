"""Aggregating a replay's outcomes into its report, in one pass and bounded memory."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

from qd_middleware.pipeline.narration import HARD, why_passed
from qd_middleware.replay.ingest import IngestSummary, ProblemCounts
from qd_middleware.replay.outcome import Outcome, ReplayedSearch
from qd_middleware.replay.report import Clicks, Latency, Load, Movement, Query, Report, ZeroHits
from qd_middleware.util.errors import QdError

_LISTED = 20  # The length of the report's lists of queries.
_MIN_MEAN_TOOK_MS = 1.0  # `took` is in whole milliseconds, so a lower mean is mostly rounding.


class TopK:
    """Keeps the searches with the highest positive scores. A tie goes to the first logged."""

    def __init__(self, size: int, score: Callable[[ReplayedSearch], float]) -> None:
        self._size = size
        self._score = score
        self._heap: list[tuple[float, int, ReplayedSearch]] = []
        self._seen = 0

    def add(self, replayed: ReplayedSearch) -> None:
        self._seen += 1
        if (score := self._score(replayed)) > 0:
            push = heapq.heappush if len(self._heap) < self._size else heapq.heappushpop
            push(self._heap, (score, -self._seen, replayed))

    def best_first(self) -> list[ReplayedSearch]:
        return [replayed for _, _, replayed in sorted(self._heap, reverse=True)]


def _weighted_difficulty(replayed: ReplayedSearch) -> float:
    difficulty = replayed.outcome.decision.difficulty or 0
    return replayed.count * difficulty if difficulty >= HARD else 0


def _judging_priority(replayed: ReplayedSearch) -> float:
    """Favour frequent queries whose rankings moved. Difficulty mainly breaks ties."""
    outcome = replayed.outcome
    priority = outcome.movement + 0.1 * (outcome.decision.difficulty or 0)
    return replayed.count * priority if replayed.text and outcome.after.ids else 0


class Aggregator:
    def __init__(self, to_judge: int) -> None:
        self.hardest = TopK(_LISTED, _weighted_difficulty)
        self.empty = TopK(_LISTED, lambda each: each.count * (not each.outcome.before.total))
        self.to_judge = TopK(to_judge, _judging_priority)
        self.movements: Counter[int] = Counter()
        """A histogram of the movement of rescued searches, in tenths."""
        self._failures = ProblemCounts()
        self._distinct = 0
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._difficulty: Counter[int] = Counter()
        self._classes: Counter[str] = Counter()
        self._level: dict[str, float] = {}  # One difficulty from each class, for sorting.
        self._routes: Counter[str] = Counter()
        self._reasons: Counter[str] = Counter()
        self._added: Counter[float] = Counter()
        self._added_rescued: Counter[float] = Counter()

    def add(self, replayed: ReplayedSearch) -> None:
        self._distinct += 1
        outcome, decision, count = replayed.outcome, replayed.outcome.decision, replayed.count
        if outcome.error:
            self._failures.add(outcome.error, replayed.place, replayed.lines)
            return
        for top in (self.hardest, self.empty, self.to_judge):
            top.add(replayed)
        added = float(f"{decision.added_ms:.3g}")  # Rounding bounds the histogram's size.
        self._added[added] += count
        self._routes[",".join(decision.route) or "pass"] += count
        if decision.difficulty is not None:
            self._difficulty[_tenth(decision.difficulty)] += count
        if decision.label:
            self._classes[decision.label] += count
            self._level[decision.label] = decision.difficulty or 0
        if not decision.route:
            self._reasons[why_passed(decision)] += count
        figures: dict[str, float] = {
            "empty before": not outcome.before.total,
            "empty after": not outcome.after.total,
            "searches": decision.searches,
            "took before": outcome.took_before,
            "took after": outcome.took_after,
        }
        if decision.route:
            self._added_rescued[added] += count
            self.movements[_tenth(outcome.movement)] += count
            figures["movement"] = outcome.movement
            figures["newcomers"] = outcome.new_in_top_ten
            figures["first changed"] = outcome.before.ids[:1] != outcome.after.ids[:1]
        for name, value in figures.items():
            self._sums[name] += count * value

    def report(self, ingested: IngestSummary, clicks: Clicks | None) -> Report:
        failures, skipped = self._failures.commonest_first(), ingested.skipped.commonest_first()
        answered, rescued, sums = self._added.total(), self._added_rescued.total(), self._sums
        if not answered:
            raise QdError(f"{failures[0].places[0]}: every search failed. {failures[0].cause}")
        moved = (sums[name] / rescued for name in ("movement", "first changed", "newcomers"))
        countable = sums["took before"] >= _MIN_MEAN_TOOK_MS * answered
        return Report(
            queries=ingested.queries,
            skipped=sum(problem.count for problem in skipped),
            distinct=self._distinct,
            failed=sum(problem.count for problem in failures),
            answered=answered,
            rescued=rescued,
            difficulty=[self._difficulty[tenth] for tenth in range(10)],
            classes=dict(sorted(self._classes.items(), key=lambda each: -self._level[each[0]])),
            routes=dict(self._routes.most_common()),
            reasons=dict(self._reasons.most_common()),
            hardest=[summarise(each) for each in self.hardest.best_first()],
            zero_hits=ZeroHits(
                int(sums["empty before"]),
                int(sums["empty after"]),
                [summarise(each) for each in self.empty.best_first()],
            ),
            movement=Movement(*moved) if rescued else None,
            added_ms=_latency(self._added),
            added_ms_rescued=_latency(self._added_rescued) if rescued else None,
            load=Load(
                sums["searches"] / answered,
                sums["took after"] / sums["took before"] if countable else None,
            ),
            clicks=clicks,
            skipped_lines=skipped,
            failures=failures,
            notices=ingested.notices,
        )


def summarise(replayed: ReplayedSearch) -> Query:
    outcome, decision = replayed.outcome, replayed.outcome.decision
    return Query(
        text=replayed.text,
        index=replayed.search.index,
        count=replayed.count,
        difficulty=decision.difficulty,
        label=decision.label,
        route=decision.route,
        query=decision.query,
        hits_before=outcome.before.total,
        hits_after=outcome.after.total,
        movement=round(outcome.movement, 4),
    )


def aggregate_clicks(clicked: Iterable[tuple[str, Outcome | None]]) -> Clicks | None:
    clicks = Clicks()
    for document, outcome in clicked:
        clicks.total += 1
        pages = (outcome.before.ids, outcome.after.ids) if outcome else ((), ())
        before, after = (_reciprocal_rank(document, ids) for ids in pages)
        if not (before or after):
            clicks.unmatched += 1
            continue
        clicks.up += after > before
        clicks.same += after == before
        clicks.down += after < before
        clicks.gained += not before
        clicks.lost += not after
        clicks.reciprocal_rank_before += before
        clicks.reciprocal_rank_after += after
    if matched := clicks.total - clicks.unmatched:
        clicks.reciprocal_rank_before /= matched
        clicks.reciprocal_rank_after /= matched
    return clicks if clicks.total else None


def _reciprocal_rank(document: str, ids: Sequence[str]) -> float:
    return 1 / (ids.index(document) + 1) if document in ids else 0.0


def _tenth(value: float) -> int:
    return min(int(value * 10), 9)


def _latency(counts: Counter[float]) -> Latency:
    values = sorted(counts)
    ranks = list(zip(values, accumulate(counts[value] for value in values), strict=True))
    needed = (share * counts.total() for share in (0.5, 0.95, 0.99))
    return Latency(*(next(value for value, rank in ranks if rank >= each) for each in needed))
