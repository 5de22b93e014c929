"""Documents: JSON Lines, tables, Markdown and TREC's SGML, in one file or a folder of them."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from qd_middleware.datasets import markdown, sgml
from qd_middleware.datasets.records import DOCUMENT_ID, identifier, optional, required, texts_by_id
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json
from qd_middleware.util.progress import note
from qd_middleware.util.text_files import peek, read_lines

_ID = ("_id", *DOCUMENT_ID, "id")
_SUMMARY = ("abstract", "summary", "description")
_BODY = ("text", "contents", "content", "body", "passage", "page_content")
_TEXT = (*_BODY, *_SUMMARY)
_MAX_ID_BYTES = 512


class Document(msgspec.Struct, frozen=True, array_like=True):
    id: str
    title: str
    text: str

    def source(self) -> Json:
        """Return the `_source` that `qd index` stores. Its `text` field starts with the title."""
        return {"title": self.title, "text": f"{self.title} {self.text}".strip()}


def read_documents(path: Path) -> Iterator[Document]:
    found = False
    for file in _files_in(path) if path.is_dir() else [path]:
        for place, document in _file(file, file.relative_to(path) if path.is_dir() else file):
            if len(document.id.encode()) > _MAX_ID_BYTES:
                raise QdError(
                    f"{place}: the id is longer than the cluster's {_MAX_ID_BYTES} bytes."
                )
            found = True
            yield document
    if not found:
        raise QdError(
            f"{path}: no documents found. Expected JSON Lines, a table, Markdown or TREC <DOC>s."
        )


def _files_in(folder: Path) -> list[Path]:
    """A folder holds either pages and their assets, or records and perhaps a README."""
    every = (file for file in sorted(folder.rglob("*")) if file.is_file())
    files = [file for file in every if "/." not in f"/{file.relative_to(folder)}"]
    pages = [file for file in files if file.suffix.lower() in markdown.SUFFIXES]
    others = [file for file in files if file.suffix.lower() not in markdown.SUFFIXES]
    of_pages = any(page.stem.lower() != "readme" for page in pages) or not others
    kept, left_out = (pages, others) if of_pages else (others, pages)
    if left_out:
        kind = "not Markdown" if of_pages else "Markdown"
        note(
            f"{folder}: left out {len(left_out)} files that are {kind}, such as {left_out[0].name}."
        )
    return kept


def _file(path: Path, name: Path) -> Iterator[tuple[str, Document]]:
    if path.suffix.lower() in markdown.SUFFIXES:
        yield str(path), Document(name.as_posix(), *markdown.read_markdown(path))
        return
    first, lines = peek(read_lines(path))
    if first.startswith("<"):
        for place, block in sgml.blocks(path, lines, "DOC"):
            yield place, _trec_document(block, place)
        return
    for number, (place, record) in enumerate(texts_by_id(path, lines, _ID, (*_TEXT, "title")), 1):
        if "page_content" in record:
            record = _from_langchain(record, path.name, number)
        title = optional(record, ("title",), place) or ""
        yield place, Document(identifier(record, _ID, place), title, _text(record, title, place))


def _text(record: Json, title: str, place: str) -> str:
    """Every field of text, so that an abstract and a body are both searched."""
    flat = {name: value for name, value in record.items() if not isinstance(value, dict | list)}
    values = (optional(flat, (name,), place) for name in (*_SUMMARY, *_BODY))
    parts = [value for value in values if value is not None]
    # A third field may be the text under an unknown name, so report it rather than drop it.
    if not any(parts) and not (title and len(record) == 2 and len(flat) == 2):
        return required(record, _TEXT, place)
    distinct = [part for part in dict.fromkeys(parts) if part]
    return "\n\n".join(a for a in distinct if not any(a != b and a in b for b in distinct))


def _from_langchain(record: Json, file: str, number: int) -> Json:
    """LangChain's documents seldom have ids, and the chunks of one file share a `source`."""
    metadata = record["metadata"] if isinstance(record.get("metadata"), dict) else {}
    ids = (record.get("id"), metadata.get("id"), f"{metadata.get('source', file)}#{number}")
    id = next(each for each in ids if each is not None)
    return {"id": id, "title": metadata.get("title"), "text": record["page_content"]}


def _trec_document(block: str, place: str) -> Document:
    number, block = sgml.cut(block, "DOCNO")
    if not number.strip():
        raise QdError(f"{place}: this <DOC> has no <DOCNO>.")
    for bookkeeping in ("DOCHDR", "DOCID", "DOCOLDNO", "FILEID", "PROFILE"):
        _, block = sgml.cut(block, bookkeeping)
    title, block = sgml.cut(block, "TITLE", "HEADLINE", "HEAD", "HL", "TI")
    return Document(number.strip(), sgml.plain_text(title), sgml.plain_text(block))
