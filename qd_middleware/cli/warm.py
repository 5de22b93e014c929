"""`qd warm`."""

from typing import Annotated

import typer

from qd_middleware.cli.options import (
    AsJson,
    CaFile,
    Config,
    Index,
    State,
    UpstreamUrls,
    load_settings,
    print_json,
)


def warm(
    index: Index,
    part: Annotated[
        str, typer.Option("--slice", metavar="I/N", help="Do one of N parts: 1/4, 2/4, 3/4 or 4/4.")
    ] = "1/1",
    threads: Annotated[
        int | None, typer.Option(min=1, max=1024, help="By default, one for each core.")
    ] = None,
    upstream: UpstreamUrls = None,
    ca_file: CaFile = None,
    config: Config = None,
    state: State = None,
    as_json: AsJson = False,
) -> None:
    """Fill the vector cache ahead of traffic. Only new and changed documents are embedded."""
    import asyncio

    from qd_middleware.indexing.warming import Slice, warm_index
    from qd_middleware.util.progress import resumable

    settings = load_settings(config, state, upstream, ca_file)
    with resumable():
        warmed = asyncio.run(warm_index(settings, index, Slice.parse(part), threads))
    if as_json:
        print_json(warmed)
        return
    fields = ", ".join(map(repr, warmed.fields)) or "none"
    print(
        f'{warmed.documents:,} documents of "{index}": {warmed.embedded:,} embedded, '
        f"{warmed.cached:,} already cached, {warmed.empty:,} without text. Fields: {fields}."
    )
