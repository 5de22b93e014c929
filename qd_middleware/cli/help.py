"""Help that names an option's value as PATH, N or TEXT, where Typer would show a Python type."""

import re
from typing import Any

from typer.core import TyperCommand

_VALUE_NAMES = {"dir": "DIR", "file": "FILE", "path": "PATH", "int": "N", "float": "X"}
_TYPE = re.compile(r" <(?:list\[)?(dir|file|path|int|float|str)\]?(?: range)?>", re.IGNORECASE)


class Command(TyperCommand):
    def get_help(self, ctx: Any) -> str:
        for parameter in self.params:
            record = parameter.get_help_record(ctx)
            if record and record[0].startswith("-") and (found := _TYPE.search(record[0])):
                parameter.metavar = _VALUE_NAMES.get(found[1].lower(), "TEXT")
        # An argument's own name says what it is.
        return _TYPE.sub(lambda found: " " * len(found[0]), super().get_help(ctx))
