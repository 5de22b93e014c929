"""The `qd` command."""

import io
import os
import sys
from importlib import import_module

import typer

from qd_middleware.cli.help import Command
from qd_middleware.util.errors import QdError

# Each command is a module in this package that holds a function or Typer group of the same name.
COMMANDS = (
    "demo",
    "engine",
    "index",
    "serve",
    "calibrate",
    "warm",
    "train",
    "explain",
    "predict",
    "analyze",
    "eval",
    "replay",
    "study",
)


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Rich's help takes longer to import than all the rest.
        context_settings={"max_content_width": 120},
    )

    @app.callback()
    def qd() -> None:
        """Detect hard queries in front of Elasticsearch or OpenSearch, and rescue them."""

    for name in names:
        command = getattr(import_module(f"qd_middleware.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            for each in command.registered_commands:
                each.cls = Command
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=Command, short_help=command.__doc__.partition(".")[0] + ".")(
                command
            )
    return app


def main() -> None:
    # The matrices are tiny, so extra BLAS threads would only take CPU from other work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A query may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="replace")
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        build(asked or COMMANDS)(prog_name="qd")
    except QdError as error:
        sys.exit(f"qd: {' '.join(str(error).splitlines())}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"qd: {place}{error.strerror or error}")
