"""Finding the user's text in a request, or abstaining."""

from qd_middleware.dsl.abstention import Abstention, Unreadable
from qd_middleware.dsl.choice import text_tree
from qd_middleware.dsl.envelope import open_envelope
from qd_middleware.dsl.search import TextSearch
from qd_middleware.dsl.target import parse_target
from qd_middleware.http.messages import Request
from qd_middleware.text.words import WORD

__all__ = ["Abstention", "TextSearch", "read"]


def read(request: Request) -> TextSearch | Abstention:
    """Read one `_search` or `_count`. For a batch, see `msearch.split`."""
    target = parse_target(request.method, request.target)
    if target is None or target.endpoint == "_msearch":
        return Abstention("not_a_search")
    try:
        envelope = open_envelope(request, target)
        if "query" not in envelope.body:
            raise Unreadable("no_text")
        search = TextSearch(
            envelope,
            text_tree(envelope.body["query"]),
            offset=envelope.number("from", 0),
            size=envelope.number("size", 10),
        )
    except Unreadable as unreadable:
        return Abstention(unreadable.reason, target.index)
    return search if WORD.search(search.plain_text) else Abstention("no_text", target.index)
