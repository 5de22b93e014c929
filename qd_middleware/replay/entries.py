"""The entries that a log's lines yield: searches, clicks and skipped lines."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

import msgspec

from qd_middleware.cluster.template import first_text
from qd_middleware.util.json_types import Json

MAX_BODY_LENGTH = 1_000_000
MAX_TEXT_LENGTH = 10_000
NOT_A_SEARCH = "not a search"

# Only URL parameters that affect the hits are replayed. `scroll`, for one, would open a cursor.
_PARAMETERS = frozenset(
    {
        *("q", "df", "default_operator", "analyzer", "analyze_wildcard", "lenient"),
        *("from", "size", "sort", "track_total_hits", "terminate_after", "timeout"),
        *("routing", "preference", "search_type", "search_pipeline"),
        *("ignore_unavailable", "allow_no_indices", "expand_wildcards"),
    }
)


class BadLine(ValueError):
    """An unusable line. The message is one of a few fixed phrases, so causes can be counted."""


@dataclass(frozen=True, slots=True)
class LoggedSearch:
    """A search from a log. It has no method or path, so a logged write can never be replayed."""

    place: str
    """The file and line that it came from."""
    text: str | None
    body: Json | None = None
    """None when the log has only the text, which then goes into the user's template."""
    index: str | None = None
    parameters: str = ""
    count: int = 1
    """How often the search was made, if a table gives counts."""
    id: str | None = None
    """The id by which clicks refer to this search."""


@dataclass(frozen=True, slots=True)
class Click:
    search: str
    document: str


@dataclass(frozen=True, slots=True)
class Skipped:
    place: str
    cause: str


Entry = LoggedSearch | Click | Skipped


def text_search(
    place: str, text: object, index: str | None = None, count: int = 1, id: str | None = None
) -> LoggedSearch:
    """Make the entry for a search of which only the text was logged."""
    if isinstance(text, bool) or not isinstance(text, str | int | float) or not str(text).strip():
        raise BadLine("no query text")
    text = " ".join(str(text).split())
    if len(text) > MAX_TEXT_LENGTH:
        raise BadLine(f"query longer than {MAX_TEXT_LENGTH:,} characters")
    if "\ufffd" in text or "\0" in text:
        raise BadLine("not UTF-8 text")
    return LoggedSearch(place, text, index=index, count=count, id=id)


def body_search(
    place: str, source: object, index: str | None, parameters: str = "", id: str | None = None
) -> LoggedSearch:
    """Make the entry for a search whose body was logged, as JSON text or as an object."""
    given = dict(parse_qsl(parameters))
    body = json_object(source or given.get("source") or {})
    if "pit" in body:
        raise BadLine("needs a point in time that has expired")
    if isinstance(extensions := body.get("ext"), dict) and "ubi" in extensions:
        # Drop `ext.ubi`, or the UBI plugin would record the replayed search as traffic.
        others = {name: value for name, value in extensions.items() if name != "ubi"}
        body = {k: v for k, v in (body | {"ext": others}).items() if k != "ext" or others}
    try:
        text = given.get("q") or first_text(body.get("query"))
    except RecursionError:
        raise BadLine("search body is nested too deeply") from None
    kept = urlencode({name: value for name, value in given.items() if name in _PARAMETERS})
    return LoggedSearch(place, text, body, index or None, kept, id=id)


def json_object(source: object) -> Json:
    if isinstance(source, str | bytes):
        if len(source) > MAX_BODY_LENGTH:
            raise BadLine(f"longer than {MAX_BODY_LENGTH:,} characters")
        try:
            source = msgspec.json.decode(source)
        except (ValueError, RecursionError):
            raise BadLine("JSON is cut short or broken") from None
    if not isinstance(source, dict):
        raise BadLine("expected a JSON object")
    return source
