"""`escalation`: the operator's own second query, for the least confident queries."""

from pathlib import Path
from typing import Any

from qd_middleware.cluster.template import fill
from qd_middleware.config.settings import Settings
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import Stage
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json
from qd_middleware.util.text_files import joined, parse_json, read_lines

_VECTOR, _FILTER = "{{vector}}", "{{filter}}"


class Escalation:
    name = "escalation"
    stage = Stage.ESCALATION

    def __init__(self) -> None:
        self._templates: dict[str | None, Json] = {}

    async def open(self, settings: Settings) -> None:
        for path in filter(None, {table.escalation.template for table in settings.index.values()}):
            body: Any = parse_json(joined(read_lines(Path(path).expanduser())), path)
            filled = fill(_with(body, {_VECTOR: [], _FILTER: {}}), {"query": ""}, path)
            if filled == body:
                raise QdError(f'{path}: put "{{{{query}}}}" or "{_VECTOR}" where the query goes.')
            self._templates[path] = body

    def is_set_up(self, case: Case) -> bool:
        return case.settings.escalation.template in self._templates

    async def propose(self, case: Case) -> Proposal | None:
        template = self._templates[case.settings.escalation.template]
        values: dict[str, Any] = {_FILTER: await case.allowed()}
        if _VECTOR in str(template):
            if (query := await case.loader.query()) is None:
                return None
            values[_VECTOR] = query.vector.tolist()
        # The caller's filters may hold text that looks like a placeholder, so they go in last.
        body = fill(
            template, {"query": case.search.plain_text, "vector": _VECTOR, "filter": _FILTER}, ""
        )
        body = _with(body, values, template)
        return Proposal("Blended in the hits of a second query.", second_query=body)


def _with(node: Any, values: dict[str, Any], template: Any = None) -> Any:
    """Replace the placeholders that stand for a whole value. The user's text is never one."""
    template = node if template is None else template
    if isinstance(node, dict):
        pairs = zip(node.items(), template.values(), strict=True)
        return {key: _with(value, values, original) for (key, value), original in pairs}
    if isinstance(node, list):
        return [
            _with(value, values, original) for value, original in zip(node, template, strict=True)
        ]
    return values.get(template, node) if isinstance(template, str) else node
