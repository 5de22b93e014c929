"""Putting a snapshot in place, so that a reader finds either the old one or the new one."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import msgspec

from qd_middleware.snapshot.manifest import MANIFEST, Manifest, Part
from qd_middleware.util.errors import QdError
from qd_middleware.util.files import write_atomically

_OWNER_ONLY = 0o700
_READ_ONLY = 0o444
"""Overwriting a file that a worker has mapped would crash the worker."""


class Publisher:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._drafts: list[Path] = []

    def draft(self) -> Path:
        """An empty folder for a new part."""
        self._drafts.append(self.folder / uuid.uuid4().hex)
        self._drafts[-1].mkdir()
        return self._drafts[-1]

    def seal(self, draft: Path) -> Part:
        for path in draft.iterdir():
            with path.open("rb") as file:
                os.fsync(file.fileno())
            path.chmod(path.stat().st_mode & _READ_ONLY)
        return Part.of(draft)

    def publish(self, manifest: Manifest) -> None:
        """Workers that still have a deleted part mapped can go on reading it."""
        write_atomically(self.folder / MANIFEST, msgspec.json.encode(manifest))
        self._drafts.clear()
        kept = {part.name for part in (manifest.corpus, *manifest.segments)}
        for path in self.folder.iterdir():
            if path.is_dir() and path.name not in kept:
                shutil.rmtree(path)

    def discard_drafts(self) -> None:
        while self._drafts:
            shutil.rmtree(self._drafts.pop(), ignore_errors=True)


@contextmanager
def publishing(folder: Path) -> Iterator[Publisher]:
    """Only one process at a time writes an index's snapshot."""
    publisher = Publisher(folder)
    try:
        folder.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
        with filelock.FileLock(folder.with_suffix(".lock"), blocking=False):
            yield publisher
    except filelock.Timeout as error:
        raise QdError(f"Another `qd warm` is writing {folder}. Stop it, or wait for it.") from error
    except OSError as error:
        raise QdError(f"Cannot write {folder}: {error.strerror}.") from error
    finally:
        publisher.discard_drafts()
