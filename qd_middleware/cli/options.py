"""The options that commands share, and how they override qd.toml."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import msgspec
import typer
from msgspec.structs import replace

from qd_middleware.config.settings import Settings, read_settings

if TYPE_CHECKING:
    from qd_middleware.pipeline.pipeline import Pipeline

T = TypeVar("T")

Config = Annotated[
    Path | None, typer.Option("--config", envvar="QD_CONFIG", help="A qd.toml file.")
]
State = Annotated[
    Path | None,
    typer.Option("--state", envvar="QD_STATE", help="Folder for models, calibration and vectors."),
]
UpstreamUrls = Annotated[
    list[str] | None,
    typer.Option(
        "--upstream",
        envvar="QD_UPSTREAM",
        metavar="URL",
        help="The cluster's URL or Cloud ID; repeat it for several nodes. By default http://127.0.0.1:9200.",
    ),
]
CaFile = Annotated[
    Path | None,
    typer.Option("--ca-file", envvar="QD_CA_FILE", help="PEM file to verify the cluster with."),
]
Index = Annotated[str, typer.Option("--index", metavar="NAME", help="An index, alias or pattern.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

CollectionName = Annotated[
    str | None, typer.Argument(metavar="COLLECTION", help="A BEIR folder or an ir_datasets id.")
]
Corpus = Annotated[
    Path | None,
    typer.Option(
        "--corpus", help="Documents: JSON Lines, a table, Markdown or TREC; a file or a folder."
    ),
]
Topics = Annotated[
    Path | None, typer.Option("--topics", help="Topics: TREC SGML or XML, TSV, CSV or JSON Lines.")
]
QrelsFile = Annotated[
    Path | None,
    typer.Option("--qrels", help="Judgments: TREC, BEIR, a ratings sheet or a _rank_eval body."),
]
Split = Annotated[str, typer.Option("--split", help="Which qrels of a BEIR folder to read.")]
TopicField = Annotated[
    str | None,
    typer.Option("--topic-field", help="title (the default), desc, narr, or as in title+desc."),
]
TemplateFile = Annotated[
    Path | None,
    typer.Option(
        "--template",
        help="Your search body, with {{query}} for the text. By default, a match on `text`.",
    ),
]
IdField = Annotated[
    str | None, typer.Option(help="The field that holds the qrels' ids, if it is not _id.")
]

_DEFINITION = typer.Option(
    "--definition",
    metavar="KIND:CUTS",
    help="What counts as difficult: percentile:25,50,75 or threshold:0.1 or gap:0.1,0.9 or "
    "combined:0.2@25 (a threshold at a percentile). More cuts give more classes.",
)
DefinitionText = Annotated[str, _DEFINITION]
DefinitionTexts = Annotated[list[str] | None, _DEFINITION]


def load_settings(
    config: Path | None,
    state: Path | None,
    upstream: Sequence[str] | None = None,
    ca_file: Path | None = None,
    indices: Sequence[str] = (),
) -> Settings:
    settings = read_settings(config) if config else Settings()
    if state:
        settings = replace(settings, state=str(state))
    if upstream:
        settings = replace(settings, upstream=replace(settings.upstream, urls=tuple(upstream)))
    if ca_file:
        settings = replace(settings, upstream=replace(settings.upstream, ca_file=str(ca_file)))
    return settings.naming(*indices)


def run_offline(settings: Settings, job: Callable[["Pipeline"], Awaitable[T]]) -> T:
    """Run a job on an offline pipeline. Its notices go to standard error."""
    import uvloop

    from qd_middleware.pipeline.factory import open_offline

    async def run() -> T:
        async with open_offline(settings) as pipeline:
            for notice in pipeline.notices:
                print(f"qd: {notice}", file=sys.stderr)
            return await job(pipeline)

    return uvloop.run(run())


def print_json(value: object) -> None:
    """Print indented JSON. NaN and infinity are written as null."""
    sys.stdout.write(msgspec.json.format(msgspec.json.encode(value)).decode() + "\n")
