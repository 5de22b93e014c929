"""Collections that ir_datasets knows by id."""

from collections.abc import Iterator
from typing import Any

from qd_middleware.datasets.documents import Document
from qd_middleware.datasets.qrels import Judgments
from qd_middleware.datasets.topics import topic_text
from qd_middleware.util.errors import QdError


def documents(name: str) -> Iterator[Document]:
    for document in _items(name, "docs"):
        title = getattr(document, "title", "") or ""
        text = getattr(document, "text", None)
        if text is None:
            text = document.default_text().removeprefix(title)
        yield Document(document.doc_id, title, text)


def topics(name: str, field: str | None) -> dict[str, str]:
    return {
        query.query_id: topic_text(query._asdict(), field, name) if field else query.default_text()
        for query in _items(name, "queries")
    }


def judgments(name: str) -> Judgments:
    found = Judgments()
    for qrel in _items(name, "qrels"):
        found.add(qrel.query_id, qrel.doc_id, qrel.relevance, name)
    return found


def _items(name: str, part: str) -> Iterator[Any]:
    # Importing ir_datasets registers hundreds of collections, which takes most of a second.
    import ir_datasets

    try:
        dataset = ir_datasets.load(name)
    except KeyError as error:
        raise QdError(f"{name}: no such folder, and not an ir_datasets id.") from error
    if not getattr(dataset, f"has_{part}")():
        raise QdError(f'ir_datasets has no {part} for "{name}". Name a subset, as in {name}/test.')
    try:
        yield from getattr(dataset, f"{part}_iter")()
    except (OSError, RuntimeError) as error:
        raise QdError(f'ir_datasets cannot fetch "{name}": {str(error)[:200]}') from error
