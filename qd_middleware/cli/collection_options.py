"""The options of the commands that read a test collection."""

from pathlib import Path
from typing import Annotated

import typer

CollectionName = Annotated[
    str | None, typer.Argument(metavar="COLLECTION", help="A BEIR folder or an ir_datasets id.")
]
Corpus = Annotated[
    Path | None,
    typer.Option("--corpus", help="Documents: JSON Lines, TSV, CSV or TREC; a file or a folder."),
]
Topics = Annotated[
    Path | None, typer.Option("--topics", help="Topics: TREC SGML or XML, TSV, CSV or JSON Lines.")
]
QrelsFile = Annotated[
    Path | None,
    typer.Option("--qrels", help="Judgments: TREC, BEIR, Quepid CSV or a _rank_eval body."),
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
