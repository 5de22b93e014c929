"""`qd replay`."""

from pathlib import Path
from typing import Annotated

import typer

from qd_middleware.cli import options
from qd_middleware.cli.options import load_settings, print_json


def replay(
    logs: Annotated[
        list[Path],
        typer.Argument(metavar="LOG...", help="Lists or tables of queries, or logs; gzip too."),
    ],
    index: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Send every search here, not where the log says."),
    ] = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="PATTERN", help="Only searches logged on an index that matches."),
    ] = None,
    column: Annotated[
        str | None, typer.Option(metavar="NAME|N", help="The column that holds the queries.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first N searches.")] = None,
    template: options.TemplateFile = None,
    mode: Annotated[str | None, typer.Option(help="As the X-QD-Mode header.")] = None,
    id_field: Annotated[
        str | None, typer.Option(help="The field that clicks name documents by, if not _id.")
    ] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Searches at a time.")] = 4,
    rate: Annotated[
        float | None, typer.Option(min=0.01, help="At most this many logged searches a second.")
    ] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Do not resume an interrupted run.")
    ] = False,
    html: Annotated[Path | None, typer.Option(help="Write a self-contained report.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write a row for each distinct search.")] = None,
    export: Annotated[
        Path | None, typer.Option(help="Write the queries most worth judging, as a sheet to rate.")
    ] = None,
    export_size: Annotated[int, typer.Option(min=1, max=5000, help="How many of them.")] = 100,
    upstream: options.UpstreamUrls = None,
    ca_file: options.CaFile = None,
    config: options.Config = None,
    state: options.State = None,
    as_json: options.AsJson = False,
) -> None:
    """Replay logged searches through the pipeline, and report what would change."""
    import uvloop

    from qd_middleware.cluster.template import Template
    from qd_middleware.replay.ingest import LogSelection
    from qd_middleware.replay.run import Outputs, replay_logs
    from qd_middleware.replay.sender import SendOptions
    from qd_middleware.replay.views import tables
    from qd_middleware.reporting.table import print_tables, printable
    from qd_middleware.util.progress import resumable

    settings = load_settings(config, state, upstream, ca_file)
    selection = LogSelection(logs, index, only, column, limit)
    body = Template.read(template) if template else None
    sending = SendOptions(mode, body, id_field, concurrency, rate)
    outputs = Outputs(html, csv, export, export_size)
    with resumable():
        report = uvloop.run(replay_logs(settings, selection, sending, outputs, restart=restart))
    for notice in report.notices:
        typer.echo(printable(notice), err=True)
    if as_json:
        print_json(report)
    else:
        print_tables(*tables(report))
