"""Counting an index's words again while it is followed, without holding its changes up."""

import logging
import math
import threading
import time
from collections.abc import Iterator

from qd_middleware.config.settings import Settings
from qd_middleware.indexing.scanning import Scanner, open_scanner
from qd_middleware.indexing.word_counting import warm_vocabulary
from qd_middleware.util.errors import QdError

_log = logging.getLogger(__name__)

_COUNTING_SHARE = 0.02
"""Counting words reads every document, so following spends at most this share of its time on it."""


class _StoppedError(Exception):
    """Leaves the vocabulary as it was, where a count that was cut short would lack words."""


class WordCounter:
    def __init__(self, settings: Settings, index: str, fields: tuple[str, ...]) -> None:
        self._settings, self._index, self._fields = settings, index, fields
        self._stale, self._due = False, -math.inf
        self._thread: threading.Thread | None = None
        self._stopped = False

    def count(self) -> None:
        """It comes before the snapshot, because it detects the language."""
        started = time.monotonic()
        with open_scanner(self._settings.upstream, self._index, self._fields) as scanner:
            warm_vocabulary(self._settings, self._index, self._texts(scanner))
        self._due = started + (time.monotonic() - started) / _COUNTING_SHARE

    def keep_in_step(self, changed: bool, urgent: bool) -> None:
        """Count in the background, if documents have changed and that is affordable or urgent."""
        self._stale |= changed
        if urgent:
            self._due = -math.inf
        busy = self._thread and self._thread.is_alive()
        if self._stale and not busy and time.monotonic() >= self._due:
            self._stale, self._thread = False, threading.Thread(target=self._count_again)
            self._thread.start()

    def close(self) -> None:
        self._stopped = True
        if self._thread:
            self._thread.join()

    def _count_again(self) -> None:
        try:
            self.count()
        except _StoppedError:
            pass
        except QdError as error:
            self._stale = True
            _log.warning("%s", error)

    def _texts(self, scanner: Scanner) -> Iterator[str]:
        for document in scanner.everything():
            if self._stopped:
                raise _StoppedError
            yield document.text
