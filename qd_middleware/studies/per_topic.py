"""Files that hold numbers for each topic: systems' scores, or predictors' values."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import ir_measures

from qd_middleware.datasets.collection import without_leading_zeros
from qd_middleware.datasets.delimited import DelimitedFile, parse_number, read_delimited
from qd_middleware.datasets.records import TOPIC_ID
from qd_middleware.evaluation.measures import read_measure
from qd_middleware.util.errors import QdError
from qd_middleware.util.text_files import Lines, peek, read_lines

ByTopic = dict[str, float]

_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_NUMBER = re.compile(r"[-+−]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)


@dataclass
class PerTopic:
    columns: dict[tuple[str, str], ByTopic] = field(default_factory=dict)
    """Values by system and column. The system is "" unless the file has a `system` column."""
    texts: dict[str, str] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    """The topic that each query is a variant of, when the file has both `qid` and `topic`."""
    missing: int = 0
    """How many cells are empty, or hold a mark such as "NA"."""

    def add(self, system: str, column: str, topic: str, cell: str, place: str) -> None:
        if cell.lower() in _MISSING:
            self.missing += 1
            return
        value = parse_number(cell, f'{place}, "{column}"')
        if self.columns.setdefault((system, column), {}).setdefault(topic, value) != value:
            raise QdError(f'{place}: topic "{topic}" has two values of "{column}". Keep one.')


def read_per_topic(path: Path) -> PerTopic:
    """Read a table with a row for each topic, or the output of `trec_eval` or `ir_measures -q`."""
    first, lines = peek(read_lines(path))
    cells = first.split()
    if len(cells) == 3 and _NUMBER.fullmatch(cells[2]) and any(map(canonical_measure, cells[:2])):
        found = _listing(path, lines, measure_first=bool(canonical_measure(cells[0])))
    else:
        found = _table(read_delimited(path, lines=lines))
    if not found.columns:
        raise QdError(f"{path}: no values. Expected a header row, then a topic and numbers a row.")
    return found


def canonical_measure(name: str) -> str | None:
    """Return ir_measures's name for a spelling such as "ap" or "P_10", or None if it has none."""
    for spelling in (name, name.upper(), name.upper().replace("NDCG", "nDCG")):
        try:
            measure = read_measure(spelling)
            measure.validate_params()
        except (ValueError, TypeError, AssertionError, KeyError):
            continue
        return str(measure)
    try:
        [measure] = ir_measures.parse_trec_measure(name)
    except (ValueError, KeyError):
        return None
    return str(measure)


def _listing(path: Path, lines: Lines, measure_first: bool) -> PerTopic:
    found = PerTopic()
    for number, line in lines:
        cells = line.split()
        if len(cells) not in (0, 3):
            raise QdError(f"{path}:{number}: expected a measure, a topic and a value.")
        if cells and "all" not in cells[:2]:
            measure, topic = cells[:2] if measure_first else cells[1::-1]
            found.add("", measure, without_leading_zeros(topic), cells[2], f"{path}:{number}")
    # trec_eval also lists things that ir_measures has no name for.
    found.columns = {key: each for key, each in found.columns.items() if canonical_measure(key[1])}
    return found


def _table(table: DelimitedFile) -> PerTopic:
    found = PerTopic()
    named = table.column(*TOPIC_ID)
    if named is None and table.header and table.header[0] and _NUMBER.fullmatch(table.header[-1]):
        raise QdError(f'{table.path}: no header row. Add one, and call the first column "topic".')
    id = named or 0
    group, system = table.column("topic"), table.column("system")
    text = table.column("text", "query", "title")
    rows = list(table.rows)
    columns = [
        at
        for at, name in enumerate(table.header)
        if name and at not in (id, group, system, text)
        # `qd eval --csv` has a row for each system, and figures that are not scores.
        if system is None or canonical_measure(name)
        if any(_NUMBER.fullmatch(row.cells[at]) for row in rows)
    ]
    for row in rows if columns else ():
        # A spreadsheet may have turned the id 301 into 301.0.
        topic = without_leading_zeros(re.sub(r"^(\d+)\.0$", r"\1", row.cells[id]))
        place = f"{table.path}:{row.line}"
        if topic.lower() in ("", "all", "mean", "average", "total"):
            continue
        for at in columns:
            name = "" if system is None else row.cells[system]
            found.add(name, table.header[at], topic, row.cells[at], place)
        if text not in (None, id) and row.cells[text]:
            found.texts[topic] = " ".join(row.cells[text].split())
        if group not in (None, id):
            found.groups[topic] = row.cells[group]
    return found
