"""`qd analyze`."""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from qd_middleware.cli import options
from qd_middleware.cli.options import load_settings, print_json
from qd_middleware.util.errors import QdError


def analyze(
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="One query.")] = None,
    topics: options.Topics = None,
    topic_field: options.TopicField = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write to a .csv or .json file.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, as --topics does.")] = False,
    as_json: options.AsJson = False,
    config: options.Config = None,
    state: options.State = None,
) -> None:
    """Compute the 2005 paper's fourteen linguistic features. Needs no cluster."""
    from qd_middleware.datasets.topics import read_topics
    from qd_middleware.predictors import linguistic
    from qd_middleware.reporting.spreadsheet import csv_text, write_csv
    from qd_middleware.reporting.table import Table, print_tables
    from qd_middleware.util.files import write_atomically

    load_settings(config, state)
    if output and output.suffix.lower() not in (".csv", ".json"):
        raise QdError(f"{output}: cannot tell the format. End the name in .csv or .json.")
    if output and topics and output.resolve() == topics.resolve():
        raise QdError(f"{output}: this would overwrite the topics. Choose another --output.")
    if topics and text is None:
        texts = read_topics(topics, topic_field)
    elif text and text.strip() and not topics:
        texts = {"1": text}
    else:
        raise QdError("Give either the text of one query, or a file with --topics.")

    features = {topic: linguistic.analyze(each) for topic, each in texts.items()}
    records = [{"topic": topic, "text": texts[topic], **features[topic]} for topic in texts]
    header, rows = list(records[0]), [list(record.values()) for record in records]
    result = records if topics else features["1"]
    if output and output.suffix.lower() == ".csv":
        write_csv(output, header, rows)
    elif output:
        write_atomically(output, msgspec.json.format(msgspec.json.encode(result)) + b"\n")
    elif as_json:
        print_json(result)
    elif as_csv or topics:
        sys.stdout.write(csv_text(header, rows))
    else:
        values = features["1"].items()
        cells = [(name.upper(), linguistic.DESCRIPTIONS[name], f"{v:.2f}") for name, v in values]
        print_tables(Table(texts["1"], ("Feature", "Meaning", "Value"), cells, labels=2))
