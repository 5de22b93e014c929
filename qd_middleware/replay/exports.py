"""A replay's CSV files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from qd_middleware.replay.outcome import TOP, ReplayedSearch
from qd_middleware.reporting.spreadsheet import write_csv

_COLUMNS = (
    *("query", "index", "count", "difficulty", "class", "route", "reason", "searched_for"),
    *("hits_before", "hits_after", "movement", "added_ms", "cluster_searches", "error", "place"),
)


def write_searches(path: Path, searches: Iterable[ReplayedSearch]) -> None:
    """Write a CSV file with a row for each distinct search."""
    write_csv(path, _COLUMNS, map(_row, searches))


def write_to_judge(path: Path, searches: Iterable[ReplayedSearch]) -> None:
    """Write each query's top ten from before and after, in Quepid's format with empty ratings."""
    documents: dict[str, set[str]] = {}
    for each in searches:
        pooled = documents.setdefault(each.text, set())
        pooled.update(each.outcome.before.ids[:TOP], each.outcome.after.ids[:TOP])
    # Sort by id, so that a judge cannot tell which ranking a document came from.
    rows = ((text, id, "") for text, ids in documents.items() for id in sorted(ids))
    write_csv(path, ("query", "docid", "rating"), rows)


def _row(replayed: ReplayedSearch) -> Sequence[object]:
    outcome, decision = replayed.outcome, replayed.outcome.decision
    results = (
        None if decision.difficulty is None else round(decision.difficulty, 4),
        decision.label,
        ",".join(decision.route) or "pass",
        decision.reason,
        decision.query,
        outcome.before.total,
        outcome.after.total,
        round(outcome.movement, 4),
        round(decision.added_ms, 2),
        decision.searches,
    )
    return (
        replayed.text,
        replayed.search.index,
        replayed.count,
        *([None] * len(results) if outcome.error else results),
        outcome.error,
        replayed.place,
    )
