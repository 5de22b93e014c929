"""A replay's report, for the terminal and as a page."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from qd_middleware.evaluation.lookup import Lookup
from qd_middleware.http.messages import Transport
from qd_middleware.pipeline.narration import in_words
from qd_middleware.replay.aggregation import Aggregator, summarise
from qd_middleware.replay.ingest import Problem
from qd_middleware.replay.outcome import TOP, ReplayedSearch
from qd_middleware.replay.report import Clicks, Query, Report
from qd_middleware.reporting import page, plots
from qd_middleware.reporting.table import Table, figure

_QUERY_COLUMNS = ("Query", "Route", "Count", "Difficulty", "Hits before", "Hits after", "Movement")
_ROWS = 10
_PLACES = 5
_TEXT_LENGTH = 120


def tables(report: Report) -> list[Table]:
    summary = Table("Replay", ("Figure", "Value", "Detail"), _headlines(report), labels=3)
    return [summary, *_breakdowns(report), *_clicks(report.clicks), *_lists(report)]


async def html(
    report: Report, aggregator: Aggregator, logs: str, transport: Transport, id_field: str | None
) -> bytes:
    top = (aggregator.to_judge, aggregator.hardest, aggregator.empty)
    shown = list({id(each): each for some in top for each in some.best_first()}.values())
    movements = [aggregator.movements[tenth] for tenth in range(10)]
    rows, snippets = await _explorer_rows(shown, transport, id_field)
    return page.page(
        "Replay",
        logs,
        page.notices(report.notices),
        page.cards(*_headlines(report)),
        page.columns(
            _histogram("Predicted difficulty", report.difficulty, "0 is easiest, 1 is hardest"),
            _histogram("How far rescued rankings moved", movements, "0 is unchanged, 1 is all new"),
            *map(page.table, _clicks(report.clicks)),
        ),
        page.columns(*map(page.table, _breakdowns(report))),
        *map(page.table, _lists(report)),
        page.panel(
            "Results before and after",
            page.explorer(_QUERY_COLUMNS, rows, snippets, labels=2),
            "The queries most worth judging, the hardest, and the commonest without hits.",
        ),
    ).html


def _headlines(report: Report) -> list[tuple[str, str, str]]:
    added, load, empty = report.added_ms, report.load, report.zero_hits
    lines = f"{report.distinct:,} distinct, {report.failed:,} failed, {report.skipped:,} skipped"
    if report.answered > report.queries:
        lines += f"; {report.answered:,} by the table's counts"
    latency = f"median; 95th percentile {added.p95:.1f}, 99th {added.p99:.1f}"
    if report.added_ms_rescued:
        latency += f"; median when rescued {report.added_ms_rescued.median:.1f}"
    time = f"; {load.cluster_time_ratio:.1f} times its time" if load.cluster_time_ratio else ""
    rescued = f"{report.rescued:,} searches"
    if moved := report.movement:
        rescued += (
            f"; {moved.first_hit_changed:.0%} have a new first hit, "
            f"and on average {moved.new_in_top_ten:.1f} of the top ten are new"
        )
    return [
        ("Searches", f"{report.queries:,}", lines),
        ("Rescued", f"{report.rescued / report.answered:.1%}", rescued),
        (
            "No hits",
            f"{empty.after / report.answered:.1%}",
            f"{empty.after:,} through the proxy; {empty.before:,} as typed",
        ),
        ("Added latency", f"{added.median:.1f} ms", latency),
        ("Cluster load", f"{load.searches_per_query:.2f}", f"searches for each one logged{time}"),
    ]


def _breakdowns(report: Report) -> list[Table]:
    def shares(title: str, name: str, counts: Mapping[str, int]) -> Table:
        rows = [(key, f"{n:,}", f"{n / report.answered:.1%}") for key, n in counts.items()]
        return Table(title, (name, "Searches", "Share"), rows)

    left = [(f"{in_words(reason)} ({reason})", f"{n:,}") for reason, n in report.reasons.items()]
    every = [
        shares("Difficulty", "Class", report.classes),
        shares("Routes", "Route", report.routes),
        Table("Why searches were left alone", ("Because", "Searches"), left),
    ]
    return [table for table in every if table.rows]


def _clicks(clicks: Clicks | None) -> list[Table]:
    if not clicks:
        return []
    rows = [
        ("Moved up", f"{clicks.up:,}"),
        ("Of those, onto the page", f"{clicks.gained:,}"),
        ("Stayed", f"{clicks.same:,}"),
        ("Moved down", f"{clicks.down:,}"),
        ("Of those, off the page", f"{clicks.lost:,}"),
        ("On neither page", f"{clicks.unmatched:,}"),
    ]
    note = (
        f"Mean reciprocal rank: {clicks.reciprocal_rank_before:.3f} before, "
        f"{clicks.reciprocal_rank_after:.3f} after. Clicks favour the ranking that users saw."
    )
    if clicks.unmatched == clicks.total:
        note = "No clicked document was found. Give the queries' log too, or try --id-field."
    return [Table("Clicked documents", ("", "Clicks"), rows, note)]


def _lists(report: Report) -> list[Table]:
    def queries(title: str, listed: Sequence[Query]) -> Table:
        return Table(title, _QUERY_COLUMNS, [_cells(query) for query in listed[:_ROWS]], labels=2)

    def problems(title: str, listed: Sequence[Problem]) -> Table:
        rows = [(each.cause, _places(each), f"{each.count:,}") for each in listed]
        return Table(title, ("Cause", "Where", "Count"), rows, labels=2)

    every = [
        queries("Hardest frequent queries", report.hardest),
        queries("Commonest queries without hits", report.zero_hits.commonest),
        problems("Skipped lines", report.skipped_lines),
        problems("Searches that failed", report.failures),
    ]
    return [table for table in every if table.rows]


def _places(problem: Problem) -> str:
    """List the first few places of a problem, naming a shared file only once."""
    first, *others = problem.places[:_PLACES]
    file = first.rpartition(":")[0] + ":"
    more = ["..."] if problem.count > _PLACES else []
    return ", ".join([first, *(place.removeprefix(file).strip() for place in others), *more])


def _cells(query: Query) -> list[str]:
    text = _shortened(query.text) or "(no text)"
    corrected = query.query and query.query != query.text and f" → {_shortened(query.query)}"
    return [
        text + (corrected or ""),
        ", ".join(query.route) or "pass",
        f"{query.count:,}",
        figure(query.difficulty, ".2f"),
        f"{query.hits_before:,}",
        f"{query.hits_after:,}",
        f"{query.movement:.2f}",
    ]


def _shortened(text: str) -> str:
    return text if len(text) <= _TEXT_LENGTH else text[: _TEXT_LENGTH - 1].rstrip() + "…"


def _histogram(title: str, tenths: Sequence[int], scale: str) -> Markup:
    marks = [plots.Mark(tenth / 10, n, f"{n:,} searches") for tenth, n in enumerate(tenths)]
    return page.panel(title, plots.bars(marks, scale, "Searches", width=0.1))


async def _explorer_rows(
    shown: Sequence[ReplayedSearch], transport: Transport, id_field: str | None
) -> tuple[list[page.ExplorerRow], dict[str, str]]:
    # Indices may use the same ids for different documents.
    several = len({each.search.index for each in shown}) > 1

    def named(index: str, ids: Sequence[str]) -> list[str]:
        return [f"{index}/{id}" if several else id for id in ids]

    rows = []
    wanted: dict[str, set[str]] = {}
    for number, each in enumerate(shown):
        index, decision = each.search.index, each.outcome.decision
        before, after = each.outcome.before.ids[:TOP], each.outcome.after.ids[:TOP]
        wanted.setdefault(index, set()).update(before, after)
        sides = [
            page.Ranking("Before", named(index, before)),
            page.Ranking("After", named(index, after), ", ".join(decision.route), decision.notes),
        ]
        rows.append(page.ExplorerRow(str(number), _cells(summarise(each)), sides, text=each.text))
    snippets: dict[str, str] = {}
    for index, ids in wanted.items():
        found = await Lookup(transport, index, id_field).snippets(ids)
        snippets.update(zip(named(index, list(found)), found.values(), strict=True))
    return rows, snippets
