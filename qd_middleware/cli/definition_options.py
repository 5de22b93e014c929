"""How `qd train` and `qd study` ask for a definition of difficulty."""

from typing import Annotated

import typer

QUARTILES = "percentile:25,50,75"

_OPTION = typer.Option(
    "--definition",
    metavar="KIND:CUTS",
    help="What counts as difficult: percentile:25,50,75 or threshold:0.1 or gap:0.1,0.9 or "
    "combined:0.2@25 (a threshold at a percentile). More cuts give more classes.",
)
DefinitionText = Annotated[str, _OPTION]
DefinitionTexts = Annotated[list[str] | None, _OPTION]
