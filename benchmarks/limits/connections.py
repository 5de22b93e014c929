"""The rows that need a node which sends huge replies or drops its connections."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from benchmarks.limits.cap import Cap
from benchmarks.nginx import PASS, nginx
from benchmarks.overhead.rig import Caller, Line, watching_memory
from qd_middleware.http.messages import Request
from qd_middleware.util.errors import ClusterUnreachable

_JSON = (("Content-Type", "application/json"),)
_SEARCH = b'{"query":{"match":{"text":"solar panel"}}}'
_PATHS = {
    "inspected": Request("POST", "/docs/_search", _JSON, _SEARCH),
    "mode off": Request("POST", "/docs/_search", (*_JSON, ("X-QD-Mode", "off")), _SEARCH),
    "scroll": Request("POST", "/docs/_search?scroll=1m", _JSON, _SEARCH),
    "batch, index not named": Request("POST", "/other/_msearch", _JSON, b"{}\n%b\n" % _SEARCH),
    "relayed": Request("POST", "/other/_search", _JSON, _SEARCH),
}
_OPTIONS = ("--index", "docs", "--no-check")
_EMPTY = b'HTTP/1.1 200 OK\r\nContent-Length: 11\r\n\r\n{"hits":{}}'

Behaviour = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


@asynccontextmanager
async def _node(behave: Behaviour) -> AsyncIterator[str]:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            await behave(reader, writer)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", backlog=512) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def _read_request(reader: asyncio.StreamReader) -> bytes:
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"Content-Length: (\d+)", head)
    await reader.readexactly(int(length[1]) if length else 0)
    return head


async def large_replies(cap: Cap) -> AsyncIterator[Line]:
    body = json.dumps({"hits": {"hits": []}, "padding": "x" * 20_000_000}).encode()
    # OpenSearch gives a reply's length, and Elasticsearch sends it in chunks.
    sized = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n"
    framings = [sized, chunked % (len(body), body)]

    async def behave(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while True:
            is_side_request = b"Accept:" in await _read_request(reader)
            writer.write(_EMPTY if is_side_request else framings[0])
            await writer.drain()

    async def is_whole(caller: Caller, request: Request) -> bool:
        return (await caller.send(request)).body == body

    async with _node(behave) as node:
        for name, request in _PATHS.items():
            whole = 0
            with cap.serving(node, *_OPTIONS) as proxy:
                async with Caller(proxy.url) as caller, watching_memory(proxy) as sizes:
                    for _ in framings:
                        asked = (is_whole(caller, request) for _ in range(50))
                        whole += sum(await asyncio.gather(*asked))
                        framings.reverse()
            added = max(sizes) - sizes[0]
            figures = f"{max(sizes):.0f} MB", f"{whole} of 100 whole", f"{added:+.0f} MB"
            met = whole == 100 and added <= 150
            yield Line(f"Fifty 20 MB replies, {name}", *figures, "at most 150 MB", met)


async def _drop_when_reused(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    await _read_request(reader)
    await asyncio.sleep(0.05)  # So that the first requests fill the pool.
    writer.write(_EMPTY)
    await _read_request(reader)


async def _refuse_early(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")


async def _failures(url: str, request: Request, status: int) -> int:
    async def fails() -> bool:
        async with Caller(url) as caller:
            try:
                return (await caller.send(request)).status != status
            except ClusterUnreachable:
                return True

    return sum([sum(await asyncio.gather(*(fails() for _ in range(20)))) for _ in range(5)])


async def broken_connections(cap: Cap) -> AsyncIterator[Line]:
    cases = [
        ("Dropped pooled connections, GET", _drop_when_reused, Request("GET", "/"), 200),
        ("Dropped pooled connections, search", _drop_when_reused, _PATHS["inspected"], 200),
        ("An early 413", _refuse_early, Request("POST", "/_bulk", _JSON, b"x" * 5_000_000), 413),
    ]
    for name, behave, request, status in cases:
        async with _node(behave) as node:
            with cap.serving(node, *_OPTIONS) as proxy, nginx(node, PASS) as peer:
                ours, theirs = [await _failures(url, request, status) for url in (proxy.url, peer)]
        figures = f"{ours} of 100 fail", f"nginx {theirs}", ""
        yield Line(name, *figures, "no more than nginx", ours <= theirs)
