"""`qd warm`."""

import sys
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
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep running, and add each change within seconds.")
    ] = False,
    upstream: UpstreamUrls = None,
    ca_file: CaFile = None,
    config: Config = None,
    state: State = None,
    as_json: AsJson = False,
) -> None:
    """Build the proxy's own index and calibrate. Only new and changed documents are embedded."""
    import asyncio

    from qd_middleware.indexing.warming import Slice, follow_index, warm_index
    from qd_middleware.util.errors import QdError
    from qd_middleware.util.progress import resumable

    settings = load_settings(config, state, upstream, ca_file)

    async def keep_following() -> None:
        async for tally in follow_index(settings, index, threads):
            if as_json:
                print_json(tally)
            else:
                print(f'Documents read from "{index}": {tally.documents:,}.')
            sys.stdout.flush()

    if follow:
        if Slice.parse(part).of > 1:
            raise QdError("--follow needs the whole index. Leave out --slice.")
        asyncio.run(keep_following())
        return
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
    if warmed.passages:
        print(f"Also embedded {warmed.passages:,} passages of long documents.")
    if Slice.parse(part).of > 1:
        print("When every slice is done, run `qd warm` without --slice to build the snapshot.")
