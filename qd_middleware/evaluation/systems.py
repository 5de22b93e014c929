"""The configurations that an evaluation compares."""

import re
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from qd_middleware.cluster.template import Template
from qd_middleware.config.settings import Settings, read_settings
from qd_middleware.util.errors import QdError

_KEYS = ("mode", "config", "state", "template", "index", "run")


@dataclass(frozen=True)
class System:
    """One way to answer the queries. A field that is None takes the evaluation's setting."""

    name: str
    mode: str | None = None
    """A value of the `X-QD-Mode` header."""
    settings: Settings | None = None
    template: Template | None = None
    index: str | None = None
    run: Path | None = None
    """A TREC run file to score, in place of searching."""

    def __post_init__(self) -> None:
        # The name becomes a file's name, and a column of a run file.
        if not re.fullmatch(r"\w[\w.+,-]{0,63}", self.name):
            raise QdError(
                f'"{self.name}" cannot name a system. Write NAME:key=value,... with a plain name; '
                f"the keys are {', '.join(_KEYS)}."
            )


BASELINE = System("baseline", mode="off")
ROUTED = System("routed")
ALWAYS = System("always", mode="always")


def parse_system(text: str, settings: Settings) -> System:
    """Read `NAME:key=value,...`, or a mode alone, which then names the system."""
    name, colon, rest = text.partition(":")
    if not colon:
        return System(name, mode=name)
    values = {}
    for pair in re.split(r",\s*(?=\w+=)", rest):
        key, _, value = pair.strip().partition("=")
        if key not in _KEYS or not value:
            raise QdError(f"--system {text}: expected key=value, with keys {', '.join(_KEYS)}.")
        values[key] = value
    if "run" in values and len(values) > 1:
        raise QdError(f"--system {text}: a run file is only scored, so it takes no other key.")
    chosen = read_settings(Path(values["config"])) if "config" in values else settings
    return System(
        name,
        mode=values.get("mode", "off" if name == BASELINE.name else None),
        settings=replace(chosen, state=values.get("state", chosen.state or settings.state)),
        template=Template.read(Path(values["template"])) if "template" in values else None,
        index=values.get("index"),
        run=Path(values["run"]) if "run" in values else None,
    )
