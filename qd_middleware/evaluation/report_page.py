"""An evaluation as one HTML file."""

from markupsafe import Markup

from qd_middleware.evaluation import analysis, report_tables
from qd_middleware.evaluation.report import QueryResult, Report
from qd_middleware.evaluation.significance import ALPHA
from qd_middleware.reporting import page, plots
from qd_middleware.reporting.plots import Mark, Series
from qd_middleware.reporting.table import figure


def report_page(report: Report) -> bytes:
    small = [
        report_tables.cost(report),
        report_tables.routing(report),
        *report_tables.breakdowns(report),
    ]
    tables = [page.table(each) for each in small if each.rows]
    return page.page(
        f"Evaluation of {report.collection}",
        f"index {report.index} · {report.queries:,} judged queries",
        page.notices(report.notices),
        _headlines(report),
        page.columns(_gains(report), _prediction(report), _trade_off(report)),
        page.table(report_tables.quality(report)),
        *(page.columns(*tables[start : start + 2]) for start in range(0, len(tables), 2)),
        page.panel("Queries", _explorer(report), "Open a row to see its results side by side."),
    ).html


def _tip(query: QueryResult) -> str:
    return query.text[:120]


def _headlines(report: Report) -> Markup:
    measure = report.measures[0]
    change = report.comparison("routed", measure)
    before, after = (report.systems[name][measure] for name in ("baseline", "routed"))
    baseline, routed = report.behaviour["baseline"], report.behaviour["routed"]
    verdict = "significant" if change.p_corrected < ALPHA else "not significant"
    figures = [
        (
            f"{measure}, routed against baseline",
            figure(change.relative, "+.1%") or f"{change.difference:+.3f}",
            f"{before:.3f} → {after:.3f}, {verdict} at {ALPHA}",
        ),
        (
            "Queries improved / degraded",
            f"{change.improved} / {change.degraded}",
            f"{change.harmed} lost more than 0.1",
        ),
        (
            "Queries rescued",
            f"{routed.rescued:.0%}",
            f"with no hits: {baseline.zero_hits} → {routed.zero_hits}",
        ),
    ]
    if routed.latency_median_ms and baseline.latency_median_ms:
        remark = f"baseline {baseline.latency_median_ms:.1f} ms"
        figures.append(("Median latency", f"{routed.latency_median_ms:.1f} ms", remark))
    return page.cards(*figures)


def _gains(report: Report) -> Markup:
    measure = report.measures[0]
    gains = analysis.gains(report.per_query, "routed", measure)
    ordered = sorted(zip(gains, report.per_query, strict=True), key=lambda pair: -pair[0])
    marks = [
        Mark(rank, gain, f"{gain:+.3f}  {_tip(query)}", "up" if gain > 0 else "down", query.id)
        for rank, (gain, query) in enumerate(ordered)
    ]
    plot = plots.bars(marks, "Queries, from most gained to most lost", f"Change in {measure}")
    return page.panel("Gain per query", plot, "Click a bar or a dot to open its query.")


def _prediction(report: Report) -> Markup:
    measure = report.measures[0]
    marks = [
        Mark(
            difficulty,
            query.systems["baseline"].scores[measure],
            _tip(query),
            "accent" if query.systems["routed"].route else "muted",
            query.id,
        )
        for query in report.per_query
        if (difficulty := analysis.predicted(query)) is not None
    ]
    plot = plots.scatter(marks, "Predicted difficulty", f"Baseline {measure} (low is hard)")
    tau = report.prediction_tau
    note = "Blue queries were rescued." + ("" if tau is None else f" Kendall's τ = {tau:.2f}.")
    return page.panel("Predicted against actual difficulty", plot, note)


def _trade_off(report: Report) -> Markup:
    if not report.routing:
        return Markup()
    measure = report.measures[0]
    curves = analysis.quality_by_share(report.per_query, measure)
    series = [
        Series("oracle", curves["oracle"], "up"),
        Series("hardest first", curves["predicted"], "accent"),
        Series("random", curves["random"], "muted"),
    ]
    routed = report.routing["routed"]
    mark = Mark(routed.rescued, routed.score, "routed", "warn")
    plot = plots.lines(series, "Share of queries rescued", measure, [mark])
    return page.panel("Quality against share rescued", plot)


def _explorer(report: Report) -> Markup:
    measure, others = report.measures[0], list(report.systems)[1:]

    def row(query: QueryResult) -> page.ExplorerRow:
        routed, before = query.systems["routed"], query.systems["baseline"].scores[measure]
        after = [query.systems[name].scores[measure] for name in others]
        topic = "" if query.id == query.text else query.id
        cells = [query.text, topic, routed.label or "", ", ".join(routed.route) or "pass"]
        cells += [figure(routed.difficulty, ".2f"), f"{before:.3f}"]
        cells += [text for score in after for text in (f"{score:.3f}", f"{score - before:+.3f}")]
        sides = [
            page.Ranking(
                name,
                report.runs[name][query.id][: analysis.TOP],
                f"{measure} {query.systems[name].scores[measure]:.3f}",
                query.systems[name].notes,
            )
            for name in report.systems
        ]
        grades = report.qrels[query.id]
        shown = {id: grades[id] for side in sides for id in side.ids if id in grades}
        return page.ExplorerRow(query.id, cells, sides, shown)

    def gain(query: QueryResult) -> float:
        return analysis.gains([query], "routed", measure)[0]

    header = ["Query", "Topic", "Class", "Route", "Difficulty", "baseline"]
    header += [text for name in others for text in (name, "Change")]
    rows = [row(query) for query in sorted(report.per_query, key=gain, reverse=True)]
    return page.explorer(header, rows, report.snippets, labels=4)
