"""A test collection: a BEIR folder, an ir_datasets id, or single files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from qd_middleware.datasets import ir_datasets
from qd_middleware.datasets.documents import Document, read_documents
from qd_middleware.datasets.qrels import Judgments, Qrels, read_qrels
from qd_middleware.datasets.topics import read_topics
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json

Location = str | Path | None


@dataclass(frozen=True)
class Collection:
    name: str
    topics: dict[str, str]
    """The text of each judged topic."""
    qrels: Qrels
    """The judgments of those topics."""
    requests: dict[str, Json] = field(default_factory=dict)
    """Each topic's own search, when the judgments came as a `_rank_eval` body."""
    notices: list[str] = field(default_factory=list)
    """What was left out or changed, for the user to see."""
    location: Location = None
    corpus: Path | None = None

    def documents(self) -> Iterator[Document]:
        return load_documents(self.location, self.corpus)


def load_documents(name: Location, corpus: Path | None = None) -> Iterator[Document]:
    """Read a collection's documents, without its topics or judgments."""
    if corpus:
        return read_documents(corpus)
    if name is None:
        raise QdError("Name a collection (a BEIR folder or an ir_datasets id), or give --corpus.")
    if not Path(name).exists():
        return ir_datasets.documents(str(name))
    return read_documents(_find(name, "corpus", "--corpus") if Path(name).is_dir() else Path(name))


def load_collection(
    name: Location,
    corpus: Path | None = None,
    topics: Path | dict[str, str] | None = None,
    qrels: Path | Judgments | None = None,
    split: str = "test",
    topic_field: str | None = None,
) -> Collection:
    """Read a collection. A file or table that is given replaces that part of the named one."""
    if isinstance(qrels, Judgments):
        judgments, qrels = qrels, Path("judgments")
    else:
        judgments = read_qrels(qrels) if qrels else _collection_judgments(name, split)
    if topics is not None:
        texts = topics if isinstance(topics, dict) else read_topics(topics, topic_field)
    else:
        texts = judgments.topics or _collection_topics(name, topic_field)
    matched = _match(judgments.qrels, texts)
    if not matched:
        raise QdError(
            f"No judged topic has a text: the qrels have {quote_ids(judgments.qrels)}, and the "
            f"topics have {quote_ids(texts)}. Do the two files belong together?"
        )
    notices = []
    if missing := [topic for topic in judgments.qrels if topic not in matched]:
        notices.append(
            f"{len(missing)} of {len(judgments.qrels)} judged topics have no text and are left "
            f"out: {quote_ids(missing)}."
        )
    if judgments.judges:
        notices.append(f"Grades are the mean of the columns {quote_ids(judgments.judges)}.")
    if judgments.rounded:
        notices.append(f"{judgments.rounded} fractional grades were rounded to whole ones.")
    return Collection(
        name=Path(name).resolve().name if name and Path(name).exists() else str(name or qrels),
        topics=matched,
        qrels={topic: judgments.qrels[topic] for topic in matched},
        requests=judgments.requests,
        notices=notices,
        location=name,
        corpus=corpus,
    )


def quote_ids(ids: Iterable[str]) -> str:
    """Quote the first few ids, for use in a message."""
    quoted = [f'"{id[:40]}"' for id in ids]
    return ", ".join(quoted[:3]) + (f" and {len(quoted) - 3:,} more" if len(quoted) > 3 else "")


def _match(qrels: Qrels, texts: dict[str, str]) -> dict[str, str]:
    """Find each judged topic's text, by its id with or without leading zeros, or by the text."""
    known = {text: text for text in texts.values()}
    known |= {without_leading_zeros(topic): text for topic, text in texts.items()} | texts
    found = {topic: known.get(topic, known.get(without_leading_zeros(topic))) for topic in qrels}
    return {topic: text for topic, text in found.items() if text}


def without_leading_zeros(topic: str) -> str:
    return (topic.lstrip("0") or "0") if topic.isdigit() else topic


def _collection_judgments(name: Location, split: str) -> Judgments:
    if name is None:
        raise QdError("Name a collection (a BEIR folder or an ir_datasets id), or give --qrels.")
    if not Path(name).exists():
        return ir_datasets.judgments(str(name))
    splits = sorted({file.name.split(".")[0] for file in Path(name).glob("qrels/[!.]*")})
    advice = f"--split ({', '.join(splits)}) or --qrels" if splits else "--qrels"
    return read_qrels(_find(name, f"qrels/{split}", advice))


def _collection_topics(name: Location, topic_field: str | None) -> dict[str, str]:
    if name is None:
        raise QdError("These qrels hold no query texts. Give the topics with --topics.")
    if not Path(name).exists():
        return ir_datasets.topics(str(name), topic_field)
    return read_topics(_find(name, "queries", "--topics"), topic_field)


def _find(folder: str | Path, stem: str, advice: str) -> Path:
    for suffix in (".jsonl", ".tsv", ".csv", ".json", ".txt", ".trec", ".xlsx"):
        for path in (Path(folder, stem + suffix), Path(folder, f"{stem}{suffix}.gz")):
            if path.is_file():
                return path
    expected = f"{stem}.tsv" if stem.startswith("qrels") else f"{stem}.jsonl"
    raise QdError(f"{folder}: not a BEIR folder with {expected}. Use {advice}.")
