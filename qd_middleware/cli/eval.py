"""`qd eval`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qd_middleware.cli import options
from qd_middleware.cli.options import load_settings, print_json

if TYPE_CHECKING:
    from qd_middleware.evaluation.report import Report

REGRESSION = 3
"""The exit status for a regression, which differs from an error's so that CI can tell them apart.
"""


def eval(
    index: options.Index,
    collection: options.CollectionName = None,
    corpus: options.Corpus = None,
    topics: options.Topics = None,
    qrels: options.QrelsFile = None,
    split: options.Split = "test",
    topic_field: options.TopicField = None,
    template: options.TemplateFile = None,
    id_field: options.IdField = None,
    system: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME:key=value,...",
            help="One more system to compare; repeat it. Keys: mode, config, state, template, "
            "index, run. A mode alone, such as `semantic`, will do.",
        ),
    ] = None,
    measure: Annotated[
        list[str] | None,
        typer.Option("--measure", "-m", help="An ir_measures measure; repeat it. The first leads."),
    ] = None,
    depth: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, help="Hits a query. By default, what the measures read."),
    ] = None,
    references: Annotated[
        bool, typer.Option(help="Also score never, random, always and oracle routing.")
    ] = True,
    concurrency: Annotated[
        int, typer.Option(min=1, max=64, help="Queries at once. More than one inflates latency.")
    ] = 1,
    html: Annotated[Path | None, typer.Option(dir_okay=False, help="Write a report here.")] = None,
    csv: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write each query's scores here.")
    ] = None,
    runs: Annotated[
        Path | None, typer.Option(file_okay=False, help="Write TREC run files in this folder.")
    ] = None,
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression",
            help=f"Exit with {REGRESSION} if a system is below the baseline on the first measure.",
        ),
    ] = False,
    tolerance: Annotated[
        float | None,
        typer.Option(min=0, help="The drop to let pass. It implies --fail-on-regression."),
    ] = None,
    upstream: options.UpstreamUrls = None,
    ca_file: options.CaFile = None,
    config: options.Config = None,
    state: options.State = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare the baseline with the routed system, and any others, against judgments."""
    import asyncio

    from qd_middleware.cluster.template import Template
    from qd_middleware.datasets.collection import load_collection
    from qd_middleware.evaluation.experiment import all_systems, evaluate
    from qd_middleware.evaluation.systems import parse_system
    from qd_middleware.util.progress import counting

    settings = load_settings(config, state, upstream, ca_file, [index])
    judged = load_collection(collection, corpus, topics, qrels, split, topic_field)
    systems = [parse_system(each, settings) for each in system or ()]
    with counting(
        "Searching", len(judged.topics) * len(all_systems(systems, references))
    ) as advance:
        report = asyncio.run(
            evaluate(
                settings,
                judged,
                index,
                systems=systems,
                measures=measure or (),
                template=Template.read(template) if template else None,
                id_field=id_field,
                depth=depth,
                references=references,
                snippets=html is not None,
                concurrency=concurrency,
                advance=advance,
            )
        )
    try:
        _save(report, html, csv, runs)
    finally:
        _show(report, as_json)  # Show the results even if a file could not be written.
    gated = fail_on_regression or tolerance is not None
    if gated and (regressions := report.regressions(tolerance or 0.0)):
        drops = ", ".join(f"{each.system} by {-each.difference:.4f}" for each in regressions)
        print(f"qd: below the baseline on {report.measures[0]}: {drops}.", file=sys.stderr)
        raise typer.Exit(REGRESSION)


def _show(report: "Report", as_json: bool) -> None:
    from qd_middleware.evaluation.report_tables import all_tables
    from qd_middleware.reporting.table import print_tables, printable

    if as_json:
        print_json(report.summary())
    else:
        print_tables(*all_tables(report))
    for notice in report.notices:
        print(f"Note: {printable(notice)}", file=sys.stderr)


def _save(report: "Report", html: Path | None, csv: Path | None, runs: Path | None) -> None:
    from qd_middleware.evaluation.report_page import report_page
    from qd_middleware.evaluation.report_tables import write_per_query, write_runs
    from qd_middleware.util.files import write_atomically

    if html:
        write_atomically(html, report_page(report))
    if csv:
        write_per_query(report, csv)
    if runs:
        write_runs(report, runs)
