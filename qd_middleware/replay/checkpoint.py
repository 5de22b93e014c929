"""A replay's working data, on disk: memory stays flat, and an interrupted run can resume.

The log is read afresh each time, into temporary tables. Only outcomes outlast a run, keyed by a
digest of the search, so a log that has grown since, or that comes from a pipe, resumes too.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import xxhash

from qd_middleware.replay.entries import Click, LoggedSearch
from qd_middleware.replay.outcome import DistinctSearch, Outcome, ReplayedSearch
from qd_middleware.util.errors import QdError

_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA synchronous = OFF;
    PRAGMA temp_store = FILE;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS outcomes (key BLOB PRIMARY KEY, failed INTEGER, outcome BLOB);
    DELETE FROM outcomes WHERE failed;
    CREATE TEMP TABLE searches (
        key BLOB UNIQUE, search BLOB, target TEXT, place BLOB, lines INTEGER, count INTEGER
    );
    CREATE TEMP TABLE ids (id BLOB PRIMARY KEY, key BLOB) WITHOUT ROWID;
    CREATE TEMP TABLE clicks (id BLOB, document TEXT);
    COMMIT;
"""
_SECONDS_BETWEEN_COMMITS = 1.0
_DISTINCT = msgspec.json.Decoder(DistinctSearch)
_OUTCOME = msgspec.json.Decoder(Outcome)


class Checkpoint:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._committed = time.monotonic()

    def add_search(self, search: LoggedSearch, index: str) -> None:
        distinct = msgspec.json.encode(
            DistinctSearch(index, search.text, search.body, search.parameters)
        )
        key = xxhash.xxh3_128_digest(distinct)
        self._database.execute(
            "INSERT INTO searches VALUES (?, ?, ?, ?, 1, ?) ON CONFLICT (key) "
            "DO UPDATE SET lines = lines + 1, count = count + excluded.count",
            (key, distinct, index, _bytes(search.place), search.count),
        )
        if search.id:
            self._database.execute("REPLACE INTO ids VALUES (?, ?)", (_bytes(search.id), key))

    def add_click(self, click: Click) -> None:
        row = (_bytes(click.search), click.document)
        self._database.execute("INSERT INTO clicks VALUES (?, ?)", row)

    def indices(self) -> list[str]:
        rows = self._database.execute("SELECT DISTINCT target FROM searches LIMIT 10000")
        return [index for (index,) in rows]

    def progress(self) -> tuple[int, int]:
        """How many distinct searches have an outcome, and how many there are."""
        query = "SELECT count(outcome), count(*) FROM searches LEFT JOIN outcomes USING (key)"
        done, total = self._database.execute(query).fetchone()
        return done, total

    def pending(self) -> Iterator[tuple[bytes, DistinctSearch]]:
        """Yield the searches that have no outcome yet, in the order of the log."""
        last = 0
        while rows := self._database.execute(
            "SELECT searches.rowid, key, search FROM searches LEFT JOIN outcomes USING (key) "
            "WHERE outcome IS NULL AND searches.rowid > ? ORDER BY searches.rowid LIMIT 100",
            (last,),
        ).fetchall():
            last = rows[-1][0]
            yield from ((key, _DISTINCT.decode(search)) for _, key, search in rows)

    def save(self, key: bytes, outcome: Outcome) -> None:
        row = (key, outcome.error is not None, msgspec.json.encode(outcome))
        self._database.execute("REPLACE INTO outcomes VALUES (?, ?, ?)", row)
        if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
            self._database.commit()
            self._committed = time.monotonic()

    def replayed(self) -> Iterator[ReplayedSearch]:
        for search, place, lines, count, outcome in self._database.execute(
            "SELECT search, place, lines, count, outcome "
            "FROM searches JOIN outcomes USING (key) ORDER BY searches.rowid"
        ):
            distinct = _DISTINCT.decode(search)
            yield ReplayedSearch(distinct, place.decode(), lines, count, _OUTCOME.decode(outcome))

    def clicks(self) -> Iterator[tuple[str, Outcome | None]]:
        """Each clicked document, with the outcome of its search if that is in the log."""
        for document, outcome in self._database.execute(
            "SELECT document, outcome FROM clicks LEFT JOIN ids USING (id) "
            "LEFT JOIN outcomes ON outcomes.key = ids.key AND NOT failed"
        ):
            yield document, _OUTCOME.decode(outcome) if outcome else None


@contextmanager
def open_checkpoint(state: Path, run_key: str, *, restart: bool = False) -> Iterator[Checkpoint]:
    """Open the checkpoint of the run with this key. It is deleted if the block raises nothing."""
    folder = state / "replay-v1"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{xxhash.xxh3_64_hexdigest(_bytes(run_key))}.sqlite"
    if restart:
        path.unlink(missing_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript(_SCHEMA)
            try:
                yield Checkpoint(database)
            except BaseException:
                database.commit()
                if not database.execute("SELECT 1 FROM outcomes WHERE NOT failed").fetchone():
                    path.unlink(missing_ok=True)
                raise
    except sqlite3.Error as error:
        way_out = {
            sqlite3.SQLITE_BUSY: "The same replay is already running.",
            sqlite3.SQLITE_FULL: "Make room there and in TMPDIR, and run it again to resume.",
        }.get(error.sqlite_errorcode, "Start again with --restart.")
        raise QdError(f"{path}: {error}. {way_out}") from error
    path.unlink(missing_ok=True)


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # A file's name need not be UTF-8.
