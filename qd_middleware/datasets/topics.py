"""Topics: TREC's SGML and XML, tables, and JSON Lines."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

from qd_middleware.datasets import sgml
from qd_middleware.datasets.records import TOPIC_ID, identifier, required, texts_by_id
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json
from qd_middleware.util.text_files import Lines, joined, peek, read_lines

_TEXT = ("text", "query", "query_text", "title", "question")
_FIELD_NAMES = {
    "": _TEXT,
    "title": ("title", *_TEXT),
    "desc": ("desc", "description"),
    "description": ("description", "desc"),
    "narr": ("narr", "narrative"),
    "narrative": ("narrative", "narr"),
}
_LABEL = re.compile(r"^(Number|Topic|Description|Narrative|Summary|Domain|Concept\(s\)) ?: ?")


def read_topics(path: Path, field: str | None = None) -> dict[str, str]:
    """Each topic's text by its id. `field` may join several, as in "title+desc"."""
    first, lines = peek(read_lines(path))
    if first.startswith("<"):
        records = _marked_up(path, lines)
    else:
        records = texts_by_id(path, lines, TOPIC_ID, (*_TEXT, *_names(field)[0]))
    topics: dict[str, str] = {}
    for place, record in records:
        topic, text = identifier(record, TOPIC_ID, place), topic_text(record, field, place)
        if text and topics.setdefault(topic, text) != text:
            raise QdError(f'{place}: topic "{topic}" appears twice, with different texts.')
    if not topics:
        raise QdError(f"{path}: no topics found. Expected TREC topics, TSV, CSV or JSON Lines.")
    return topics


def topic_text(record: Json, field: str | None, place: str) -> str:
    return " ".join(" ".join(required(record, names, place) for names in _names(field)).split())


def _names(field: str | None) -> list[tuple[str, ...]]:
    parts = [part.strip() for part in (field or "").lower().split("+")]
    return [_FIELD_NAMES.get(part, (part,)) for part in parts]


def _marked_up(path: Path, lines: Lines) -> Iterator[tuple[str, Json]]:
    text = joined(lines)
    if re.search(r"<top[\s>]", text, re.IGNORECASE):
        return _sgml_topics(path, enumerate(text.split("\n"), 1))
    return _xml_topics(path, text)


def _sgml_topics(path: Path, lines: Lines) -> Iterator[tuple[str, Json]]:
    for place, block in sgml.blocks(path, lines, "top"):
        block += "</top>"
        record: Json = {}
        for tag, following in pairwise(sgml.TAG.finditer(block)):
            if not tag[1]:
                text = sgml.plain_text(block[tag.end() : following.start()])
                record.setdefault(tag[2].lower(), _LABEL.sub("", text))
        # Early TREC topics have ids such as 051, and their qrels have 51.
        if record.get("num", "").isdigit():
            record["num"] = record["num"].lstrip("0") or "0"
        yield place, record


def _xml_topics(path: Path, text: str) -> Iterator[tuple[str, Json]]:
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise QdError(f"{path}: not valid XML ({error}).") from error
    topics = root.findall(".//{*}topic") or root.findall("{*}query") or [root]
    for number, topic in enumerate(topics, 1):
        fields = {child.tag.rpartition("}")[2]: "".join(child.itertext()) for child in topic}
        bare_text = {} if fields else {"text": topic.text}
        yield f"{path}: topic {number}", topic.attrib | fields | bare_text
