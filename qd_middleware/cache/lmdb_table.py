"""A size-limited table in an LMDB file, shared by every process on the machine.

Records are appended in the order of writing, and a small index points at them. That fills pages
to the brim, where random keys would leave a third of each empty, and it puts the next record to
evict at the front.

    "k" + key            ->  place
    place = "r" + number ->  checksum, expiry, key, value
"""

import fcntl
import os
import shutil
import struct
import threading
import time
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar, TypeVarTuple

import lmdb

from qd_middleware.cache.store import CacheFault

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_HEADER = struct.Struct("<IdB")  # Checksum, expiry in Unix time, and the key's length.
_CHECKSUM_BYTES = 4
_SECONDS_BETWEEN_CHECKS = 1.0
_MAX_READERS = 1024
_LOCK_BYTES = 64 * (_MAX_READERS + 2)  # A slot for each reader, after a header of two.
_CORRUPTION = (
    lmdb.BadTxnError,
    lmdb.BadValsizeError,
    lmdb.CorruptedError,
    lmdb.CursorFullError,
    lmdb.InvalidError,
    lmdb.KeyExistsError,
    lmdb.PageFullError,
    lmdb.PageNotFoundError,
    lmdb.PanicError,
    lmdb.VersionMismatchError,
)


class Busy(CacheFault):
    """Another process is writing."""


class LmdbTable:
    """A key-value table that threads may share. No method waits for another process."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder = folder
        self.limit = limit
        self._lock = threading.Lock()
        self._env: lmdb.Environment | None = None
        self._folder_fd: int | None = None  # Writers lock it, and it identifies the folder.
        self._next_check = 0.0
        self._write_fault: str | None = None
        """Why the table is open only for reading, if it is."""

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        return self._with_env(_get, keys)

    def put(self, items: Mapping[bytes, bytes], expiry: float, replace: bool) -> list[bytes]:
        """Store the items and return the stored values. Raises `Busy` if another process writes."""
        return self._with_env(self._put, items, expiry, replace)

    def close(self) -> None:
        with self._lock:
            self._close()

    def _put(
        self, env: lmdb.Environment, items: Mapping[bytes, bytes], expiry: float, replace: bool
    ) -> list[bytes]:
        if self._write_fault:
            raise CacheFault(self._write_fault)
        with self._write_lock(), env.begin(write=True) as txn:
            now = time.time()
            cursor = txn.cursor()
            number = int.from_bytes(cursor.key()[1:9]) if cursor.last() else 0
            stored = []
            for key, value in items.items():
                if not replace and (earlier := _read(txn.get, key, now)) is not None:
                    stored.append(earlier)
                    continue
                number += 1
                record_key = b"r" + number.to_bytes(8)
                if not txn.put(record_key, _record(key, value, expiry), append=True):
                    raise lmdb.CorruptedError("records are out of order")
                if replaced := txn.replace(b"k" + key, record_key):
                    txn.delete(replaced)
                stored.append(value)
            # Eviction is limited in proportion to the write, so that a command run with a smaller
            # size limit than the proxy's neither stalls nor empties the cache.
            self._evict(txn, max_records=2 * len(items) + 8, now=now)
            return stored

    def _evict(self, txn: "lmdb.Transaction[bytes]", max_records: int, now: float) -> None:
        cursor = txn.cursor()
        for _ in range(max_records):
            if not cursor.set_range(b"r"):
                return
            record_key, record = cursor.item()
            _, expiry, length = _HEADER.unpack_from(record.ljust(_HEADER.size))
            if expiry > now and _bytes_used(txn) <= self.limit:
                return
            txn.delete(record_key)
            txn.delete(b"k" + record[_HEADER.size : _HEADER.size + length])

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        # LMDB's own write lock always blocks, so a suspended `qd warm` would freeze every worker.
        assert self._folder_fd is not None
        try:
            fcntl.flock(self._folder_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Busy(f"{self.folder} is locked by another process.") from None
        try:
            yield
        finally:
            fcntl.flock(self._folder_fd, fcntl.LOCK_UN)

    def _with_env(self, work: Callable[[lmdb.Environment, *Ts], T], *args: *Ts) -> T:
        with self._lock:
            try:
                if self._env and time.monotonic() > self._next_check:
                    self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
                    self._env.reader_check()  # Free the pages that killed readers still hold.
                    if self._write_fault or not self._folder_unchanged():
                        self._close()
                return work(self._env or self._open(), *args)
            except _CORRUPTION as error:
                self._discard()
                raise CacheFault(f"{self.folder} was damaged, and starts again empty.") from error
            except (lmdb.Error, OSError) as error:
                self._close()
                cause = str(getattr(error, "strerror", error)).rpartition(": ")[2]
                raise CacheFault(f"Cannot use {self.folder}: {cause}.") from error

    def _open(self) -> lmdb.Environment:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder_fd = os.open(self.folder, os.O_RDONLY)
        data = self.folder / "data.mdb"
        size = data.stat().st_size if data.exists() else 0
        try:
            _reserve_lock_file(self.folder / "lock.mdb")
            self._write_fault = None
        except OSError as error:
            if not size:
                raise
            self._write_fault = f"Cannot write to {self.folder}: {error.strerror}."
        self._env = lmdb.open(
            str(self.folder),
            # Twice the data and 64 MiB, for copy-on-write.
            map_size=2 * max(self.limit, size) + 2**26,
            mode=0o700,
            sync=False,  # Writes take microseconds, and a power cut may lose the cache.
            readahead=False,
            max_readers=_MAX_READERS,
            readonly=bool(self._write_fault),
            lock=not self._write_fault,
        )
        needed = (self._env.info()["last_pgno"] + 1) * self._env.stat()["psize"]
        if data.stat().st_size < needed:
            # A copy or a power cut truncated the file. Reading past the end of a mapped file kills
            # the process, so pad it with zeros, which LMDB reports as corruption.
            with self._write_lock():
                os.truncate(data, max(needed, data.stat().st_size))
        return self._env

    def _folder_unchanged(self) -> bool:
        """Whether the open folder is still at its path, and has not been removed or replaced."""
        try:
            return self._folder_fd is not None and os.path.samestat(
                os.fstat(self._folder_fd), self.folder.stat()
            )
        except FileNotFoundError:
            return False

    def _discard(self) -> None:
        with suppress(OSError):
            if self._folder_unchanged():
                # Rename before deleting, so that no process pairs a new data file with the old
                # lock.
                aside = self.folder.with_name(f".damaged-{uuid.uuid4().hex}")
                shutil.rmtree(self.folder.rename(aside))
        self._close()

    def _close(self) -> None:
        if self._env:
            self._env.close()
        if self._folder_fd is not None:
            os.close(self._folder_fd)
        self._env = self._folder_fd = None


def _reserve_lock_file(path: Path) -> None:
    """LMDB maps this file without writing it, and touching it on a full disk kills the process."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    with os.fdopen(descriptor, "ab") as file:
        file.write(bytes(max(0, _LOCK_BYTES - os.fstat(descriptor).st_size)))


def _record(key: bytes, value: bytes, expiry: float) -> bytes:
    checked = _HEADER.pack(0, expiry, len(key))[_CHECKSUM_BYTES:] + key + value
    return zlib.crc32(checked).to_bytes(_CHECKSUM_BYTES, "little") + checked


def _get(env: lmdb.Environment, keys: Sequence[bytes]) -> list[bytes | None]:
    with env.begin() as txn:
        now = time.time()
        return [_read(txn.get, key, now) for key in keys]


def _read(get: Callable[[bytes], bytes | None], key: bytes, now: float) -> bytes | None:
    record_key = get(b"k" + key)
    record = record_key and get(record_key)
    if not record or not record.startswith(key, _HEADER.size):
        return None
    checksum, expiry, _ = _HEADER.unpack_from(record)
    if expiry <= now or checksum != zlib.crc32(record[_CHECKSUM_BYTES:]):
        return None
    return record[_HEADER.size + len(key) :]


def _bytes_used(txn: "lmdb.Transaction[bytes]") -> int:
    pages = txn.stat()
    return pages["psize"] * (pages["branch_pages"] + pages["leaf_pages"] + pages["overflow_pages"])
