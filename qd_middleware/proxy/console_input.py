"""What the console's box takes: a text, a search body, or a request as Kibana writes it."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

import msgspec

from qd_middleware.http.messages import Request
from qd_middleware.http.offline import search_request
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json
from qd_middleware.util.text_files import parse_json

_REQUEST_LINE = re.compile(r"(GET|POST|PUT|DELETE|HEAD)\s+(/[^\s{]*|[^\s{]*(?<!\w)_[a-z][^\s{]*)")
_PATH = re.compile(r"/?(?:([^/]+)/)?(_search|_count)/?")
_QUOTED_BODY = re.compile(r"""(['"`])\s*(\{.*\})\s*\1""", re.DOTALL)
_TRIPLE_QUOTED = re.compile(r'"""(.*?)"""', re.DOTALL)
# A scroll would stay open on the cluster, and the others would hide the hits from the console.
_DROPPED_PARAMETERS = frozenset({"scroll", "filter_path", "format"})


@dataclass(frozen=True)
class PastedSearch:
    index: str
    body: Json
    endpoint: str = "_search"
    parameters: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        body = json.dumps(self.body, ensure_ascii=False) if self.body else ""
        return kibana_form(self.index, self.endpoint, urlencode(self.parameters), body)

    @property
    def offset(self) -> int:
        given = str(self.parameters.get("from", self.body.get("from", 0)))
        return int(given) if given.isdecimal() else 0

    def request(self) -> Request:
        request = search_request(self.index, self.body)
        target = _target(self.index, self.endpoint, urlencode(self.parameters))
        return msgspec.structs.replace(
            request, target=target, body=request.body if self.body else b""
        )

    def with_text(self, old: str, new: str) -> "PastedSearch":
        """The same search, with its filters and options, for another text."""

        def changed(node: Any) -> Any:
            if isinstance(node, dict):
                conditions = ("filter", "must_not", "post_filter")
                return {k: v if k in conditions else changed(v) for k, v in node.items()}
            if isinstance(node, list):
                return [changed(item) for item in node]
            return new if isinstance(node, str) and node.strip() == old.strip() else node

        return replace(self, body=changed(self.body), parameters=changed(self.parameters))


def kibana_form(index: str, endpoint: str, parameters: str, body: str | None) -> str:
    return f"GET {_target(index, endpoint, parameters)}\n{body or ''}".strip()


def read_pasted(text: str, index: str) -> PastedSearch | None:
    """None if the text is a plain query. `index` is used unless the text names its own."""
    if re.match(r"curl\s.*(https?://|/_[a-z])", text, re.DOTALL):
        raise QdError("That is a curl command. Paste only its body, or a request as in Kibana.")
    if line := _REQUEST_LINE.match(text):
        path, _, query_string = line[2].partition("?")
        if line[1] not in ("GET", "POST") or not (found := _PATH.fullmatch(path)):
            raise QdError(f"The console runs only _search and _count, not {line[1]} {path}.")
        parameters = {k: v for k, v in parse_qsl(query_string) if k not in _DROPPED_PARAMETERS}
        body = _body(text[line.end() :].strip() or "{}")
        return PastedSearch(unquote(found[1] or "") or index, body, found[2], parameters)
    if quoted := _QUOTED_BODY.fullmatch(text):
        escaped = quoted[1] == '"' and '\\"' in text
        text = str(parse_json(text, "The search")) if escaped else quoted[2]
    return PastedSearch(index, _body(text)) if text.startswith("{") else None


def _body(text: str) -> Json:
    # Kibana writes a string that holds quotes or line breaks between triple quotes.
    body = parse_json(_TRIPLE_QUOTED.sub(lambda found: json.dumps(found[1]), text), "The search")
    if not isinstance(body, dict):
        raise QdError('The search: expected a body such as {"query": ...}.')
    return body


def _target(index: str, endpoint: str, parameters: str) -> str:
    path = f"/{quote(index, safe='*,:', errors='replace')}/{endpoint}"
    return f"{path}?{parameters}" if parameters else path
