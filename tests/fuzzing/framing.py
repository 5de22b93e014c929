"""HTTP framing: packets do not change what is read, and what is relayed reads back the same."""

import asyncio

import httptools
from msgspec.structs import replace

from qd_middleware.config.proxy import ProxySettings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.upstream import NodeConnection, Upstream
from qd_middleware.proxy.client import ClientConnection

_CHUNKS = b"Transfer-Encoding: chunked\r\n\r\n2;a=b\r\n{}\r\n0\r\nTrailer: t\r\n\r\n"
SEEDS = [
    b"GET /a/_search?q=caf\xc3\xa9 HTTP/1.1\r\nHost: h\r\n\r\n\r\nHEAD a HTTP/1.0\r\n\r\n",
    b"POST /_bulk HTTP/1.1\r\nContent-Length: 2\r\nConnection: a\r\nA: b\r\n\r\n{}GET / HTTP/1.1",
    b"POST /_bulk HTTP/1.1\r\nExpect: 100-continue\r\n" + _CHUNKS + b"GET / HTTP/1.1\r\n\r\n",
    b"PUT /a HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\nx",
    b"PUT /a HTTP/1.1\r\nConnection: upgrade, close\r\nUpgrade: TLS/1.2\r\n" + _CHUNKS,
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nA: b\r\nContent-Length: 2\r\n\r\n{}",
    b"HTTP/1.1 200 OK\r\n" + _CHUNKS,
    b"HTTP/1.0 413 Too Large\r\nConnection: close\r\n\r\nno",
]

_LOOP = asyncio.new_event_loop()
_SETTINGS = ProxySettings()
_POOL = Upstream(UpstreamSettings())._pools[0]


class _Recorder:
    """Takes the place of a socket."""

    def __init__(self):
        self.written = b""

    def write(self, data):
        self.written += data

    def is_closing(self):
        return False

    def get_extra_info(self, name):
        raise OSError(f"There is no {name}.")


def _client():
    return ClientConnection(None, set(), _SETTINGS)


def _node():
    return NodeConnection(_POOL)


def _read(opened, data, packet):
    """The whole messages in some bytes that arrive in packets of one size."""
    connection = opened()
    connection._transport = _Recorder()
    for at in range(0, len(data), packet):
        connection.data_received(data[at : at + packet])
    causes = getattr(connection._failure, "args", ())
    assert not any(isinstance(each, httptools.HttpParserCallbackError) for each in causes)
    whole = [message for message in connection.arrived if message.complete]
    return [replace(message, chunks=[b"".join(message.chunks)]) for message in whole]


def _relayed(request):
    node = _node()
    node._transport = _Recorder()
    node.begin_request(request)
    node.write(request.chunks[0], last=True)
    return node._transport.written


def _content(request):
    return request.method, request.target, request.headers, request.chunks


async def _check(data):
    opened = _node if data.startswith(b"HTTP/") else _client
    messages = _read(opened, data, len(data) or 1)
    for packet in (1, 2 + len(data) % 23):
        assert _read(opened, data, packet) == messages
    for request in messages if opened is _client else ():
        again = _read(_client, relayed := _relayed(request), len(relayed))
        assert list(map(_content, again)) == [_content(request)]


def check(data):
    _LOOP.run_until_complete(_check(data))
