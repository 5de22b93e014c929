"""A document in one line, for people to read."""

from qd_middleware.text.fields import detect_fields, document_text
from qd_middleware.util.json_types import Json

_LENGTH = 200


def snippet(source: Json) -> str:
    """Its first field, which is the heading if it has one, then " · " and the start of the rest."""
    fields = detect_fields([source])
    heading, whole = (
        " ".join(document_text(source, some)[: 10 * _LENGTH].split())
        for some in (fields[:1], fields)
    )
    rest = whole.removeprefix(heading).lstrip()
    return " · ".join(filter(None, (heading, rest)))[:_LENGTH]
