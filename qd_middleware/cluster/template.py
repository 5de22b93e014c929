"""The user's own search request, with a place for each query's text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec

from qd_middleware.http.messages import Transport
from qd_middleware.http.offline import checked, search_request
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json
from qd_middleware.util.text_files import joined, parse_json, read_lines

_PLACEHOLDER = re.compile(r"\{\{\s*([\w.]+)\s*\}\}|#\$(query)##")
_LUCENE_SYNTAX = re.compile(r'[-+=&|!(){}\[\]^"~*?:\\/]|\b(?=(?:AND|OR|NOT)\b)')
_TEXT_QUERIES = ("match", "multi_match", "combined_fields", "query_string", "simple_query_string")


@dataclass(frozen=True)
class Template:
    """A search body with `{{query}}` in one or more of its strings."""

    body: Json
    origin: str = "the template"

    def __post_init__(self) -> None:
        if self.render("a") == self.render("b"):
            raise QdError(f'{self.origin}: put "{{{{query}}}}" where the text of the query goes.')
        if "query" not in self.body and not self.body.keys() & {"retriever", "knn"}:
            raise QdError(f'{self.origin}: expected a whole search body: {{"query": ...}}.')

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(_object(joined(read_lines(path)), str(path)), str(path))

    @classmethod
    def on_fields(cls, *fields: str) -> Self:
        if len(fields) == 1:
            return cls({"query": {"match": {fields[0]: "{{query}}"}}})
        return cls({"query": {"multi_match": {"query": "{{query}}", "fields": list(fields)}}})

    def render(self, text: str, **overrides: object) -> Json:
        """The body for one query. `overrides` are top-level keys, such as `size`."""
        escaped = _LUCENE_SYNTAX.sub(r"\\\g<0>", re.sub("[<>]", " ", text))
        return fill(self.body, {"query": text, "query_escaped": escaped}, self.origin) | overrides


async def choose_template(path: Path | None, transport: Transport, index: str) -> Template:
    """The template in `path`; else a match on `text`; else on all of the index's text fields."""
    if path:
        return Template.read(path)
    fields = await _text_fields(transport, index)
    if not fields:
        raise QdError(f'Index "{index}" has no text field. Give your request with --template.')
    return Template.on_fields(*(["text"] if "text" in fields else fields))


async def _text_fields(transport: Transport, index: str) -> list[str]:
    search = search_request(index, {})
    # Unlike _mapping, _field_caps needs no privilege beyond reading.
    target = search.target.partition("/_search")[0] + "/_field_caps?fields=*"
    request = msgspec.structs.replace(search, method="GET", target=target, body=b"")
    fields = checked(await transport.send(request))["fields"]
    texts = {name for name, types in fields.items() if types.keys() & {"text", "match_only_text"}}
    return sorted(name for name in texts if name.rpartition(".")[0] not in texts)


def fill(source: object, values: Mapping[str, object], place: str) -> Json:
    """Put values in a body's placeholders. It is parsed first, so a value cannot reshape it."""

    def value(placeholder: re.Match[str]) -> object:
        name = placeholder[1] or placeholder[2]
        if name not in values:
            known = ", ".join(f"{{{{{each}}}}}" for each in values)
            raise QdError(f"{place}: nothing fills {placeholder[0]}. Use {known}.")
        return values[name]

    def filled(node: Any) -> Any:
        if isinstance(node, dict):
            return {filled(key): filled(item) for key, item in node.items()}
        if isinstance(node, list):
            return [filled(item) for item in node]
        if isinstance(node, str):
            return _PLACEHOLDER.sub(lambda found: str(value(found)), node)
        return node

    body: Json = filled(_object(source, place))
    return body


def first_text(node: object) -> str | None:
    """The text of the first full-text clause in a body, to show a ready-made search by."""
    if isinstance(node, list):
        return next(filter(None, map(first_text, node)), None)
    if not isinstance(node, dict):
        return None
    for kind, clause in node.items():
        if kind in _TEXT_QUERIES and isinstance(clause, dict):
            value = clause.get("query", next(iter(clause.values()), None))
            text = value.get("query") if isinstance(value, dict) else value
            return text if isinstance(text, str) else None
    return first_text(list(node.values()))


def _object(source: object, place: str) -> Json:
    body = parse_json(source, place) if isinstance(source, str) else source
    if not isinstance(body, dict):
        raise QdError(f'{place}: expected a search body: {{"query": ...}}.')
    return body
