"""`qd engine`."""

from pathlib import Path
from typing import Annotated

import typer

from qd_middleware.cli import options
from qd_middleware.cli.options import load_settings


def engine(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 9200,
    version: Annotated[str, typer.Option(help="3.5.0 or 2.19.1.")] = "3.5.0",
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep indices here. By default they go when it stops."),
    ] = None,
    heap: Annotated[str, typer.Option(metavar="SIZE", help="The Java heap.")] = "1g",
    config: options.Config = None,
    state: options.State = None,
) -> None:
    """Run a local OpenSearch in the foreground, installing it on first use."""
    from qd_middleware.local.engine import local_engine
    from qd_middleware.util.processes import until_interrupted

    load_settings(config, state)  # No setting applies here, but a broken file is reported.
    with until_interrupted(), local_engine(port, version, data=data, heap=heap) as running:
        fate = f"Indices are kept in {data}" if data else "Indices go with it (see --data)"
        print(f"OpenSearch {version} is ready at {running.url}")
        print(f"Ctrl-C stops it. {fate}. Logs are in {running.logs}", flush=True)
        running.wait()
