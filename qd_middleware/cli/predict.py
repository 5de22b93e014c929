"""`qd predict`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from qd_middleware.cli import options
from qd_middleware.cli.options import load_settings, print_json, run_offline
from qd_middleware.util.errors import QdError

if TYPE_CHECKING:
    from qd_middleware.pipeline.pipeline import Pipeline


def predict(
    index: options.Index,
    texts: Annotated[list[str] | None, typer.Argument(metavar="TEXT...", help="Queries.")] = None,
    topics: options.Topics = None,
    queries: Annotated[Path | None, typer.Option(help="A file with a query on each line.")] = None,
    topic_field: options.TopicField = None,
    predictor: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this predictor; repeat it."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write to a .csv or .json file.")
    ] = None,
    template: options.TemplateFile = None,
    as_json: options.AsJson = False,
    upstream: options.UpstreamUrls = None,
    ca_file: options.CaFile = None,
    state: options.State = None,
    config: options.Config = None,
) -> None:
    """Write a table of queries by difficulty, class and predictors, as CSV or JSON."""
    from qd_middleware.cluster.template import choose_template
    from qd_middleware.http.offline import search_request
    from qd_middleware.pipeline.prediction_table import chosen_predictors, prediction_table
    from qd_middleware.reporting.spreadsheet import csv_text, write_csv
    from qd_middleware.util.files import write_atomically
    from qd_middleware.util.progress import counting

    if output and output.suffix.lower() not in (".csv", ".json"):
        raise QdError(f"{output}: cannot tell the format. End the name in .csv or .json.")
    if output and output.resolve() in {path.resolve() for path in (topics, queries) if path}:
        raise QdError(f"{output}: this would overwrite the queries. Choose another --output.")
    by_id = _read(texts, topics, topic_field, queries)

    async def job(pipeline: "Pipeline") -> list[dict[str, object]]:
        names = chosen_predictors(pipeline, predictor or ())
        body = await choose_template(template, pipeline.transport, index)
        requests = {id: search_request(index, body.render(text)) for id, text in by_id.items()}
        with counting("Predicting", len(requests)) as advance:
            return await prediction_table(pipeline, by_id, requests, names, advance=advance)

    records = run_offline(load_settings(config, state, upstream, ca_file, [index]), job)
    header, rows = list(records[0]), [list(record.values()) for record in records]
    if output and output.suffix.lower() == ".csv":
        write_csv(output, header, rows)
    elif output:
        write_atomically(output, msgspec.json.format(msgspec.json.encode(records)) + b"\n")
    elif as_json:
        print_json(records)
    else:
        sys.stdout.write(csv_text(header, rows))


def _read(
    texts: list[str] | None, topics: Path | None, topic_field: str | None, queries: Path | None
) -> dict[str, str]:
    """Each query by its id. Without topics, the id is its place among the arguments or lines."""
    from qd_middleware.datasets.topics import read_topics
    from qd_middleware.util.text_files import read_lines

    if sum(map(bool, (texts, topics, queries))) != 1:
        raise QdError("Give the queries in one way: as arguments, with --topics or with --queries.")
    if topics:
        return read_topics(topics, topic_field)
    numbered = read_lines(queries) if queries else enumerate(texts or (), 1)
    if found := {str(number): text.strip() for number, text in numbered if text.strip()}:
        return found
    raise QdError(f"{queries or 'The arguments'}: no query found.")
