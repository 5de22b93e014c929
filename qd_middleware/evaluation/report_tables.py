"""An evaluation's tables, and its files for other tools."""

from pathlib import Path

from qd_middleware.evaluation.report import Comparison, Group, Report
from qd_middleware.evaluation.trec import format_qrels, format_run
from qd_middleware.reporting.spreadsheet import write_csv
from qd_middleware.reporting.table import Table, figure
from qd_middleware.util.files import write_atomically


def quality(report: Report) -> Table:
    def row(each: Comparison) -> list[str]:
        return [
            each.system,
            each.measure,
            figure(report.systems["baseline"][each.measure]),
            figure(report.systems[each.system][each.measure]),
            figure(each.relative, "+.1%"),
            " to ".join(f"{end:+.3f}" for end in each.interval or ()),
            "<0.001" if each.p_corrected < 0.001 else f"{each.p_corrected:.3f}",
            f"{each.improved} / {each.degraded}",
        ]

    return Table(
        f"Quality on {report.queries:,} queries",
        ["System", "Measure", "Baseline", "Score", "Change", "95% interval", "p", "Up / down"],
        [row(each) for each in report.comparisons],
        "The interval is of the mean difference. p is a paired t-test's, Holm-corrected for "
        f"{len(report.comparisons)} comparisons. Up / down counts queries improved and degraded.",
        labels=2,
    )


def cost(report: Report) -> Table:
    rows = [
        [
            name,
            figure(each.rescued, ".0%"),
            str(each.zero_hits),
            figure(each.unjudged, ".0%"),
            figure(each.latency_median_ms, ".1f"),
            figure(each.latency_p95_ms, ".1f"),
            figure(each.searches, ".1f"),
        ]
        for name, each in report.behaviour.items()
    ]
    reasons = "".join(
        f" {name}: {reason} on {count}."
        for name, each in report.behaviour.items()
        for reason, count in each.reasons.items()
        if name != "baseline"
    )
    header = ["System", "Rescued", "No hits", "Unjudged", "Median ms", "95th ms", "Searches"]
    note = "Unjudged results in the top ten count as not relevant. Times have no deadline."
    return Table("Cost and coverage", header, rows, note + reasons)


def routing(report: Report) -> Table:
    never = report.systems["baseline"][report.measures[0]]
    rows = [
        [name, f"{each.rescued:.0%}", figure(each.score), _change(never, each.score)]
        for name, each in report.routing.items()
    ]
    note = "random rescues as many queries as routed. oracle rescues only where that helps."
    return Table(
        "Routing, for reference", ["Rule", "Rescued", report.measures[0], "Change"], rows, note
    )


def breakdowns(report: Report) -> list[Table]:
    kinds = (("predicted class", report.by_class), ("strategy", report.by_strategy))
    columns = ("Queries", "Rescued", "Baseline", "Score", "Change", "Up / down")
    return [
        Table(
            f"{system}: {report.measures[0]} by {kind}",
            (kind.split()[-1].title(), *columns),
            [_group_row(group) for group in groups if group.system == system],
        )
        for system in dict.fromkeys(group.system for group in report.by_class)
        for kind, groups in kinds
    ]


def all_tables(report: Report) -> list[Table]:
    tables = [quality(report), cost(report), routing(report), *breakdowns(report)]
    return [table for table in tables if table.rows]


def write_per_query(report: Report, path: Path) -> None:
    """Write a CSV file with a row for each query and system."""
    facts = ["difficulty", "class", "route", "reason", "rewritten", "hits", "latency_ms"]
    rows = (
        [
            *(query.id, query.text, name),
            *(each.scores[measure] for measure in report.measures),
            *(each.difficulty, each.label, ",".join(each.route) or "pass", each.reason),
            *(each.query, each.hits, each.latency_ms and round(each.latency_ms, 2)),
        ]
        for query in report.per_query
        for name, each in query.systems.items()
    )
    write_csv(path, ["topic", "query", "system", *report.measures, *facts], rows)


def write_runs(report: Report, folder: Path) -> None:
    """Write a TREC run file for each system, and the qrels that they were scored against."""
    for name, run in report.runs.items():
        write_atomically(folder / f"{name}.run", format_run(run, name).encode())
    write_atomically(folder / "scored.qrels", format_qrels(report.qrels).encode())


def _change(before: float, after: float) -> str:
    """Format a relative change. Rounding and adding 0.0 keep "no change" from showing as -0.0%."""
    return f"{round(after / before - 1, 9) + 0.0:+.1%}" if before else ""


def _group_row(group: Group) -> list[str]:
    return [
        group.name,
        str(group.queries),
        str(group.rescued),
        f"{group.baseline:.3f}",
        f"{group.score:.3f}",
        _change(group.baseline, group.score),
        f"{group.improved} / {group.degraded}",
    ]
