import re

import pytest
from typer.testing import CliRunner

from qd_middleware.cli.main import COMMANDS, build


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_no_python_type(name):
    app = build((name,))
    within = [
        each.name or each.callback.__name__
        for group in app.registered_groups
        for each in group.typer_instance.registered_commands
    ]
    for rest in [[each] for each in within] or [[]]:
        result = CliRunner().invoke(app, [name, *rest, "--help"])
        assert "Usage:" in result.output
        assert re.findall(r" <\w[^>|\n]+>", result.output) == []
