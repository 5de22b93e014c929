"""The file that says what a snapshot consists of. Replacing it publishes a snapshot."""

from pathlib import Path
from typing import Literal

import msgspec

from qd_middleware.util.files import file_digest

MANIFEST = "manifest.json"

Checkpoint = dict[str, list[int]]
"""For each concrete index, the highest sequence number that was read on each of its shards."""


class Part(msgspec.Struct, frozen=True):
    """A folder of files that never change once they are published."""

    name: str
    digests: dict[str, str]
    """By file name."""

    @classmethod
    def of(cls, folder: Path) -> "Part":
        return cls(folder.name, {path.name: file_digest(path) for path in sorted(folder.iterdir())})

    def verified(self, snapshot: Path) -> Path:
        """Its folder. The files are memory-mapped, so damage must be found before they are used."""
        for name, digest in self.digests.items():
            if file_digest(snapshot / self.name / name) != digest:
                raise ValueError(f"{self.name}/{name} has the wrong checksum")
        return snapshot / self.name


class Manifest(msgspec.Struct, frozen=True):
    format: Literal[1]
    embedder: int
    """The identity of the embedder that made the vectors."""
    language: str
    fields: tuple[str, ...]
    documents: int
    """How many the index held when the corpus was fitted, with or without text."""
    corpus: Part
    segments: tuple[Part, ...]
    """The whole index as it was first read, and then its changes, oldest first."""
    first_checkpoint: Checkpoint
    """How far the first segment goes."""
    checkpoint: Checkpoint
    """How far all of them go."""
