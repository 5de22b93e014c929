"""A replay's CSV files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from qd_middleware.evaluation.lookup import Lookup
from qd_middleware.http.messages import Transport
from qd_middleware.replay.outcome import TOP, ReplayedSearch
from qd_middleware.reporting.spreadsheet import write_csv

_COLUMNS = (
    *("query", "index", "count", "difficulty", "class", "route", "reason", "searched_for"),
    *("hits_before", "hits_after", "movement", "added_ms", "cluster_searches", "error", "place"),
)


def write_searches(path: Path, searches: Iterable[ReplayedSearch]) -> None:
    """Write a CSV file with a row for each distinct search."""
    write_csv(path, _COLUMNS, map(_row, searches))


async def write_to_judge(
    path: Path, searches: Iterable[ReplayedSearch], transport: Transport, id_field: str | None
) -> None:
    """Write each query's top ten from before and after, with titles and empty ratings."""
    pools: dict[str, dict[str, str]] = {}
    wanted: dict[str, set[str]] = {}
    for each in searches:
        ids = [*each.outcome.before.ids[:TOP], *each.outcome.after.ids[:TOP]]
        pools.setdefault(each.text, {}).update(dict.fromkeys(ids, each.search.index))
        wanted.setdefault(each.search.index, set()).update(ids)
    titles = {
        index: await Lookup(transport, index, id_field).snippets(ids)
        for index, ids in wanted.items()
    }
    # Sort by id, so that a judge cannot tell which ranking a document came from.
    rows = (
        (text, id, "", titles[index].get(id, ""))
        for text, pool in pools.items()
        for id, index in sorted(pool.items())
    )
    write_csv(path, ("query", "docid", "rating", "title"), rows)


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
