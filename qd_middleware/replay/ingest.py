"""Reading logs into the checkpoint, and counting every line that is left out."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from qd_middleware.replay.checkpoint import Checkpoint
from qd_middleware.replay.entries import Click, LoggedSearch
from qd_middleware.replay.log import read_log
from qd_middleware.util.errors import QdError
from qd_middleware.util.progress import counting

_PLACES_KEPT = 10
_CAUSES_KEPT = 20
_INDICES_KEPT = 20
_PROGRESS_STEP = 1000
_NO_INDEX = "names no index"
# A path such as "/_scripts/_search" or "/../_search" is another endpoint, and not a search.
_NOT_AN_INDEX = re.compile(r"_|\.+$")


class Problem(msgspec.Struct):
    cause: str
    count: int
    places: list[str]
    """The file and line of the first few occurrences."""


class ProblemCounts:
    """Counts problems by cause, in bounded memory."""

    def __init__(self) -> None:
        self._by_cause: dict[str, Problem] = {}

    def add(self, cause: str, place: str, count: int = 1) -> None:
        if cause not in self._by_cause and len(self._by_cause) >= _CAUSES_KEPT:
            cause = "other causes"
        problem = self._by_cause.setdefault(cause, Problem(cause, 0, []))
        problem.count += count
        if len(problem.places) < _PLACES_KEPT:
            problem.places.append(place.encode(errors="backslashreplace").decode())

    def commonest_first(self) -> list[Problem]:
        return sorted(self._by_cause.values(), key=lambda problem: -problem.count)


@dataclass(frozen=True)
class LogSelection:
    """Which searches of which logs to replay, and on which index."""

    logs: Sequence[Path]
    index: str | None = None
    """The index to send every search to, whatever the log says."""
    only: str | None = None
    """A pattern that the logged index must match."""
    column: str | None = None
    limit: int | None = None


@dataclass
class IngestSummary:
    queries: int = 0
    skipped: ProblemCounts = field(default_factory=ProblemCounts)
    notices: list[str] = field(default_factory=list)


async def ingest(selection: LogSelection, checkpoint: Checkpoint) -> IngestSummary:
    ingested = IngestSummary()
    logged: Counter[str] = Counter()
    with counting("Reading the log") as advance:
        for number, entry in enumerate(read_log(*selection.logs, column=selection.column), 1):
            if number % _PROGRESS_STEP == 0:
                advance(_PROGRESS_STEP)
                await asyncio.sleep(0)  # Yield to the event loop, so that Ctrl-C can cancel.
            if isinstance(entry, Click):
                checkpoint.add_click(entry)
            elif not isinstance(entry, LoggedSearch):
                ingested.skipped.add(entry.cause, entry.place)
            elif cause := _skip_cause(entry, selection):
                ingested.skipped.add(cause, entry.place)
            else:
                checkpoint.add_search(entry, _target(entry, selection))
                if entry.index and len(logged) < _INDICES_KEPT:
                    logged[entry.index] += 1
                ingested.queries += 1
                if ingested.queries == selection.limit:
                    break
    if not ingested.queries:
        raise _nothing_to_replay(selection, ingested.skipped.commonest_first())
    if selection.index and not selection.only and len(logged) > 1:
        names = ", ".join(name for name, _ in logged.most_common(3))
        ingested.notices.append(
            f'The log names several indices ({names}), and all went to "{selection.index}". '
            "Choose among them with --only."
        )
    return ingested


def _target(search: LoggedSearch, selection: LogSelection) -> str:
    index = selection.index or search.index or ""
    return "*" if index == "_all" else index


def _skip_cause(search: LoggedSearch, selection: LogSelection) -> str | None:
    named = (search.index or "").split(",")
    if selection.only and not any(fnmatchcase(name, selection.only) for name in named):
        return "on an index that --only leaves out"
    if not (index := _target(search, selection)):
        return _NO_INDEX
    return "not an index's name" if _NOT_AN_INDEX.match(index) else None


def _nothing_to_replay(selection: LogSelection, problems: list[Problem]) -> QdError:
    logs = ", ".join(map(str, selection.logs))
    if any(problem.cause == _NO_INDEX for problem in problems):
        return QdError(f"{logs}: it does not say which index was searched. Give --index NAME.")
    if not problems:
        return QdError(f"{logs}: no searches found. Give a list or table of queries, or a log.")
    first = problems[0]
    return QdError(f"{first.places[0]}: {first.cause} ({first.count:,} such). No search is left.")
