"""`qd index`."""

from typing import Annotated

import typer

from qd_middleware.cli import options
from qd_middleware.cli.options import load_settings, print_json


def index(
    name: Annotated[str, typer.Option("--index", metavar="NAME", help="The index to create.")],
    collection: options.CollectionName = None,
    corpus: options.Corpus = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the index if it exists.")
    ] = False,
    shards: Annotated[int, typer.Option(min=1, max=256, help="Primary shards.")] = 1,
    language: Annotated[
        str, typer.Option(help='The analyzer: "german", "french", "cjk" and so on.')
    ] = "english",
    upstream: options.UpstreamUrls = None,
    ca_file: options.CaFile = None,
    config: options.Config = None,
    state: options.State = None,
    as_json: options.AsJson = False,
) -> None:
    """Load a test collection's documents into a new index."""
    from qd_middleware.datasets.collection import load_documents
    from qd_middleware.indexing.loading import index_documents
    from qd_middleware.util.progress import counting

    settings = load_settings(config, state, upstream, ca_file)
    documents = load_documents(collection, corpus)
    with counting("Indexing", None) as advance:
        indexed = index_documents(
            settings.upstream,
            name,
            documents,
            overwrite=overwrite,
            shards=shards,
            language=language,
            advance=advance,
        )
    if as_json:
        print_json(indexed)
        return
    print(f'Indexed {indexed.documents:,} documents in "{name}".')
    if indexed.repeated:
        print(f"{indexed.repeated:,} more had the id of another; the last of each was kept.")
