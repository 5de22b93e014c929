"""Relevance judgments: TREC, BEIR, Quepid's exports, JSON Lines and `_rank_eval` bodies."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import msgspec

from qd_middleware.cluster.template import fill, first_text
from qd_middleware.datasets.cells import Row
from qd_middleware.datasets.delimited import DelimitedFile, find_name, parse_number, read_delimited
from qd_middleware.datasets.records import DOCUMENT_ID, TOPIC_ID, identifier, required
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json
from qd_middleware.util.text_files import json_records, peek, read_lines

Qrels = dict[str, dict[str, int]]

_QUERY = ("query", "query_text")
_TOPIC = (*(name for name in TOPIC_ID if name not in ("id", "_id")), *_QUERY)
_DOCUMENT = (*DOCUMENT_ID, "document", "doc")
_GRADE = ("rating", "relevance", "grade", "rel", "label", "judgment", "judgement", "score")
_UNRATED = ("", "n/a", "na", "#n/a", "nan", "null", "-", "–", "—", "?")
# trec_eval allocates an array as long as the highest grade.
_MAX_GRADE = 1000


@dataclass
class Judgments:
    qrels: Qrels = field(default_factory=dict)
    """The grades. No topic is empty, since that spoils trec_eval's scores for later topics."""
    topics: dict[str, str] = field(default_factory=dict)
    """Each topic's text, if the format has it."""
    requests: dict[str, Json] = field(default_factory=dict)
    """Each topic's own search, from a `_rank_eval` body."""
    rounded: int = 0
    """How many grades were fractions, which the measures do not take."""
    judges: list[str] = field(default_factory=list)
    """The columns that were averaged, when none was named as the grade."""

    def add(self, topic: str, document: str, grade: float, place: str) -> None:
        if not topic or not document:
            raise QdError(f"{place}: the {'document' if topic else 'topic'} is empty.")
        if abs(grade) > _MAX_GRADE:
            raise QdError(f"{place}: {grade:g} is too large for a grade. Are the columns in order?")
        rounded = math.floor(grade + 0.5)
        self.rounded += rounded != grade
        earlier = self.qrels.setdefault(topic, {}).setdefault(document, rounded)
        if earlier != rounded:
            raise QdError(
                f'{place}: document "{document}" is graded both {earlier} and {rounded} for topic '
                f'"{topic}". Keep one.'
            )


def read_qrels(path: Path) -> Judgments:
    judgments = Judgments()
    first, lines = peek(read_lines(path))
    if first.startswith(("{", "[")):
        for place, record in json_records(path, lines):
            add = _add_rank_eval if "requests" in record else add_record
            add(judgments, record, place)
    else:
        table = read_delimited(path, _TOPIC, _DOCUMENT, lines=lines, lone_cells=True)
        (_add_table if table.header else _add_trec)(judgments, table)
    if not judgments.qrels:
        raise QdError(f"{path}: no judgments found. Is every rating empty?")
    return judgments


def _add_trec(judgments: Judgments, table: DelimitedFile) -> None:
    for row in table.rows:
        if row.cells[0].startswith("#"):
            continue
        place = f"{table.path}:{row.line}"
        cells = [cell for cell in row.cells if cell]
        # Three cells are BEIR's format without a header; three words in one are a truncated line.
        separated = len(cells) == 4 or (len(cells) == 3 and len(" ".join(cells).split()) == 3)
        fields = cells if separated else " ".join(cells).split()
        if not separated and (len(fields) != 4 or table.delimiter != "\t"):
            raise QdError(
                f'{place}: expected "topic 0 document grade", found {len(fields)} fields. For a '
                "CSV file, give it the header row query,docid,rating."
            )
        judgments.add(fields[0], fields[-2], parse_number(fields[-1], place), place)


def _add_table(judgments: Judgments, table: DelimitedFile) -> None:
    topic, document, query = (table.column(*names) for names in (_TOPIC, _DOCUMENT, _QUERY))
    assert topic is not None and document is not None
    if (named := table.column(*_GRADE)) is not None:
        grades = [named]
    else:
        grades = _judge_columns(table, taken=(topic, document, query))
        judgments.judges = [table.header[column] for column in grades]
    for row in table.rows:
        if (grade := _mean_grade(table, row, grades)) is not None:
            name = " ".join(row.cells[topic].split())
            judgments.add(name, row.cells[document], grade, f"{table.path}:{row.line}")
            if query is not None:
                judgments.topics[name] = " ".join(row.cells[query].split())


def _judge_columns(table: DelimitedFile, taken: tuple[int | None, ...]) -> list[int]:
    """Find the columns of grades in Quepid's book export, which has one for each judge."""
    judges = [column for column, name in enumerate(table.header) if name and column not in taken]
    if not judges:
        raise QdError(f'{table.path}: no column of grades. Name it "rating".')
    return judges


def _is_rated(cell: str) -> bool:
    return cell.lower() not in _UNRATED


def _mean_grade(table: DelimitedFile, row: Row, columns: list[int]) -> float | None:
    grades = [table.number(row, column) for column in columns if _is_rated(row.cells[column])]
    return fmean(grades) if grades else None


def add_record(judgments: Judgments, record: Json, place: str) -> None:
    if _is_rated(grade := required(record, _GRADE, place).strip()):
        topic, document = identifier(record, _TOPIC, place), identifier(record, _DOCUMENT, place)
        judgments.add(topic, document, parse_number(grade, place), place)
        if find_name(record, _QUERY) is not None:
            judgments.topics[topic] = required(record, _QUERY, place)


class _Rating(msgspec.Struct):
    id: str | int = msgspec.field(name="_id")
    rating: float


class _RatedRequest(msgspec.Struct):
    id: str | int
    ratings: list[_Rating] = []
    request: Json | None = None
    template_id: str | None = None
    params: Json = {}


class _StoredTemplate(msgspec.Struct):
    id: str
    template: Json


class _RankEval(msgspec.Struct):
    requests: list[_RatedRequest]
    templates: list[_StoredTemplate] = []


def _add_rank_eval(judgments: Judgments, record: Json, place: str) -> None:
    try:
        body = msgspec.convert(record, _RankEval, strict=False)
    except msgspec.ValidationError as error:
        raise QdError(f"{place}: not a _rank_eval body: {error}.") from error
    sources: dict[str | None, object] = {
        each.id: each.template.get("source", each.template.get("inline")) for each in body.templates
    }
    for rated in body.requests:
        topic = str(rated.id)
        for rating in rated.ratings:
            judgments.add(topic, str(rating.id), rating.rating, place)
        request = rated.request
        if request is None and (source := sources.get(rated.template_id)):
            request = fill(source, rated.params, f'{place}, template "{rated.template_id}"')
        if request is not None:
            judgments.requests[topic] = request
        if text := first_text(request) or first_text({"match": rated.params}):
            judgments.topics[topic] = text
        elif request is not None:
            judgments.topics[topic] = topic
