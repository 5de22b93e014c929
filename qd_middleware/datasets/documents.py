"""Documents: JSON Lines, tables and TREC's SGML, in one file or a folder of them."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from qd_middleware.datasets import sgml
from qd_middleware.datasets.records import DOCUMENT_ID, identifier, optional, required, texts_by_id
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json
from qd_middleware.util.text_files import peek, read_lines

_ID = ("_id", *DOCUMENT_ID, "id")
_TEXT = ("text", "contents", "content", "body", "abstract", "passage", "description")
_MAX_ID_BYTES = 512


class Document(msgspec.Struct, frozen=True, array_like=True):
    id: str
    title: str
    text: str

    def source(self) -> Json:
        """Return the `_source` that `qd index` stores. Its `text` field starts with the title."""
        return {"title": self.title, "text": f"{self.title} {self.text}".strip()}


def read_documents(path: Path) -> Iterator[Document]:
    files = [path]
    if path.is_dir():
        files = sorted(file for file in path.rglob("[!.]*") if file.is_file())
    found = False
    for file in files:
        for place, document in _file(file):
            if len(document.id.encode()) > _MAX_ID_BYTES:
                raise QdError(
                    f"{place}: the id is longer than the cluster's {_MAX_ID_BYTES} bytes."
                )
            found = True
            yield document
    if not found:
        raise QdError(f"{path}: no documents found. Expected JSON Lines, TSV, CSV or TREC <DOC>s.")


def _file(path: Path) -> Iterator[tuple[str, Document]]:
    first, lines = peek(read_lines(path))
    if first.startswith("<"):
        for place, block in sgml.blocks(path, lines, "DOC"):
            yield place, _trec_document(block, place)
        return
    for place, record in texts_by_id(path, lines, _ID, (*_TEXT, "title")):
        title = optional(record, ("title",), place) or ""
        # A third field may be the text under an unknown name, so report it rather than drop it.
        only_title = len(record) == 2 and optional(record, _TEXT, place) is None and title
        text = "" if only_title else required(record, _TEXT, place)
        yield place, Document(identifier(record, _ID, place), title, text)


def _trec_document(block: str, place: str) -> Document:
    number, block = sgml.cut(block, "DOCNO")
    if not number.strip():
        raise QdError(f"{place}: this <DOC> has no <DOCNO>.")
    for bookkeeping in ("DOCHDR", "DOCID", "DOCOLDNO", "FILEID", "PROFILE"):
        _, block = sgml.cut(block, bookkeeping)
    title, block = sgml.cut(block, "TITLE", "HEADLINE", "HEAD", "HL", "TI")
    return Document(number.strip(), sgml.plain_text(title), sgml.plain_text(block))
