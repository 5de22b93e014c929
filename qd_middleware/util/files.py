"""Writing files so that a crash or a full disk never leaves half of one, and checking them."""

import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

import xxhash

from qd_middleware.util.errors import QdError

_BLOCK_BYTES = 2**20


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    temporary = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                file.writelines([content] if isinstance(content, bytes) else content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise QdError(f"Cannot write {path}: {error.strerror}.") from error


def file_blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


def file_digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    for block in file_blocks(path):
        digest.update(block)
    return digest.hexdigest()
