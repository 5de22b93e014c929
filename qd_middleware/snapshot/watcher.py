"""Keeping one folder's latest usable snapshot open, without making a search wait for it."""

import logging
import math
import threading
import time
from pathlib import Path

from qd_middleware.snapshot.manifest import MANIFEST
from qd_middleware.snapshot.snapshot import Snapshot

_log = logging.getLogger(__name__)

_CHECK_SECONDS = 1.0
_RETRY_SECONDS = 15.0
"""After a failure. A copy that was under way may have finished."""


class Watcher:
    def __init__(self, folder: Path, embedder: int, language: str) -> None:
        self._folder = folder
        self._wanted = embedder, language
        self._snapshot: Snapshot | None = None
        self._opened: object = None
        self._reported: object = None
        self._next_check = 0.0

    def latest(self, wait: bool = False) -> Snapshot | None:
        """Without `wait`, a new snapshot is checked in a thread, and the old one serves on."""
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _CHECK_SECONDS
            if (stamp := self._stamp()) is None:
                self._snapshot = self._opened = None
            elif stamp != self._opened:
                self._next_check = math.inf
                if wait:
                    self._open(stamp)
                else:
                    threading.Thread(target=self._open, args=[stamp], daemon=True).start()
        return self._snapshot

    def _stamp(self) -> object:
        try:
            status = (self._folder / MANIFEST).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _open(self, stamp: object) -> None:
        pause = _RETRY_SECONDS
        try:
            snapshot = Snapshot.open(self._folder, self._snapshot)
            if (snapshot.manifest.embedder, snapshot.manifest.language) != self._wanted:
                raise ValueError("it was made with another embedder or language")
            self._snapshot, self._opened, pause = snapshot, stamp, _CHECK_SECONDS
        except (OSError, ValueError, RuntimeError) as error:  # The last is USearch's.
            if stamp != self._reported:
                _log.warning("%s is ignored: %s. Run `qd warm` again.", self._folder, error)
            self._reported = stamp
        finally:
            self._next_check = time.monotonic() + pause
