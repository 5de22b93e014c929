"""`qd serve`"""

from pathlib import Path
from typing import Annotated

import typer

from qd_middleware.cli.options import CaFile, Config, State, UpstreamUrls, load_settings


def serve(
    index: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An index, alias or pattern to rescue; repeat for more."),
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Where clients connect. By default 127.0.0.1:9210."),
    ] = None,
    admin: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help="Health, metrics and the console. By default 127.0.0.1:9290."
        ),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, help="Processes that serve. By default 1.")
    ] = None,
    translate: Annotated[
        bool | None,
        typer.Option("--translate", help="Let Elastic's own clients use an OpenSearch cluster."),
    ] = None,
    check: Annotated[
        bool | None,
        typer.Option(help="Whether the cluster and the indices must be there at the start."),
    ] = None,
    cert_file: Annotated[
        Path | None, typer.Option(help="PEM certificate chain, to serve clients by https.")
    ] = None,
    key_file: Annotated[Path | None, typer.Option(help="The certificate's private key.")] = None,
    upstream: UpstreamUrls = None,
    ca_file: CaFile = None,
    config: Config = None,
    state: State = None,
) -> None:
    """Run the proxy: relay every request, and rescue hard searches on the named indices."""
    import asyncio
    import logging

    from msgspec.structs import replace

    from qd_middleware.proxy.listeners import Listeners
    from qd_middleware.proxy.preflight import describe_search_fields
    from qd_middleware.proxy.supervisor import supervise
    from qd_middleware.util.errors import QdError

    settings = load_settings(config, state, upstream, ca_file, index or ())
    if not settings.index or "" in settings.index:
        raise QdError("No index is named. Add --index NAME, or an [index.NAME] table to qd.toml.")
    options = {
        "listen": listen,
        "admin": admin,
        "workers": workers,
        "translate": translate,
        "check": check,
        "cert_file": cert_file and str(cert_file),
        "key_file": key_file and str(key_file),
    }
    given = {name: value for name, value in options.items() if value is not None}
    settings = replace(settings, proxy=replace(settings.proxy, **given))

    def announce(listeners: Listeners) -> None:
        fields = "".join(
            f"\nSearch fields of {name}: {asyncio.run(describe_search_fields(settings, name))}"
            for name in settings.index
        )
        print(
            f"Proxy:   {listeners.proxy_url}\n"
            f"Admin:   {listeners.admin_url}\n"
            f"Cluster: {', '.join(settings.upstream.urls)}\n"
            f"Indices: {', '.join(settings.index)}{fields}",
            flush=True,
        )

    logging.basicConfig(format="%(asctime)s qd: %(message)s", datefmt="%Y-%m-%dT%H:%M:%S")
    supervise(settings, announce)
