"""Reading a reply that is still in a socket which the event loop has given up on.

A node that refuses an upload replies and closes. A write then fails before the reply is read.
"""

import asyncio
import os
import ssl
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

_BLOCK = 65536
_INPUTS: WeakKeyDictionary[ssl.SSLObject, ssl.MemoryBIO] = WeakKeyDictionary()


def allow_salvage(context: ssl.SSLContext) -> None:
    """Note where each TLS session takes its input, which the event loop does not tell."""
    wrap = context.wrap_bio

    def wrap_bio(incoming: ssl.MemoryBIO, *args: Any, **options: Any) -> ssl.SSLObject:
        _INPUTS[session := wrap(incoming, *args, **options)] = incoming
        return session

    context.wrap_bio = wrap_bio  # type: ignore[method-assign]


class Salvage:
    """A second descriptor for a connection's socket. It keeps the socket open until `close`."""

    def __init__(self, transport: asyncio.BaseTransport) -> None:
        self._session: ssl.SSLObject | None = transport.get_extra_info("ssl_object")
        self._descriptor = os.dup(transport.get_extra_info("socket").fileno())

    def unread(self) -> Iterator[bytes]:
        if (session := self._session) is None:
            yield from self._blocks()
            return
        with suppress(ssl.SSLError):
            _INPUTS[session].write(b"".join(self._blocks()))
            yield from iter(lambda: session.read(_BLOCK), b"")

    def _blocks(self) -> Iterator[bytes]:
        with suppress(OSError):
            yield from iter(lambda: os.read(self._descriptor, _BLOCK), b"")

    def close(self) -> None:
        os.close(self._descriptor)
