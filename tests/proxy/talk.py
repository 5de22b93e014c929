"""Plain HTTP for the tests: a caller that adds nothing, and a node that can misbehave."""

import http.client
import json
import os
import select
import socket
import struct
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import psutil

JSON = (("Content-Type", "application/json"),)
NDJSON = (("Content-Type", "application/x-ndjson"),)
NO_EMBEDDER = '[embedder]\nmodel = "none"\n'


@dataclass
class Seen:
    """A request as a node saw it, or a reply as a caller did."""

    headers: http.client.HTTPMessage
    body: bytes
    status: int = 0
    method: str = ""
    target: str = ""

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def ids(self):
        return [hit["_id"] for hit in self.json["hits"]["hits"]]

    @property
    def total(self):
        return self.json["hits"]["total"]["value"]


def match(text, **rest):
    return {"query": {"match": {"text": text}}, **rest}


def connect(url):
    parts = urlsplit(url)
    return socket.create_connection((parts.hostname, parts.port), timeout=30)


def encode(method, target, body=None, headers=()):
    """A request's bytes. A dict is sent as JSON, and a list of pieces in chunks."""
    if isinstance(body, dict):
        typed = any(name == "Content-Type" for name, _ in headers)
        body, headers = json.dumps(body).encode(), (*headers, *(() if typed else JSON))
    if isinstance(body, list):
        body = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in [*body, b""])
        headers = (*headers, ("Transfer-Encoding", "chunked"))
    elif body is not None:
        headers = (*headers, ("Content-Length", len(body)))
    lines = [f"{method} {target} HTTP/1.1", "Host: localhost", *(f"{k}: {v}" for k, v in headers)]
    return "\r\n".join([*lines, "", ""]).encode() + (body or b"")


def read_reply(link, method="GET"):
    with http.client.HTTPResponse(link, method=method) as reply:
        reply.begin()
        return Seen(reply.headers, reply.read(), reply.status)


def read_to_end(link):
    return b"".join(iter(lambda: link.recv(65536), b""))


def call(url, method, target, body=None, headers=()):
    with closing(connect(url)) as link:
        link.sendall(encode(method, target, body, headers))
        return read_reply(link, method)


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def added_megabytes(proxy, action):
    [worker] = psutil.Process(proxy.process.pid).children()
    sizes, done = [worker.memory_info().rss], threading.Event()

    def watch():
        while not done.wait(0.002):
            sizes.append(worker.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        action()
    finally:
        done.set()
        watcher.join()
    return (max(sizes) - sizes[0]) / 2**20


def failure(status):
    """The engine's JSON for a search, or an item of a batch, that failed."""
    kind = "rejected_execution_exception" if status == 429 else "exception"
    cause = {"type": kind, "reason": "injected"}
    return {"error": {"root_cause": [cause], **cause}, "status": status}


def without_a_shard(result):
    """Make a search's result, or each of a batch's, look as if the shard with its hits failed."""
    for each in result.get("responses", [result]):
        lost = {"shard": 0, "reason": failure(429)["error"]["root_cause"][0]}
        each["_shards"]["successful"] -= 1
        each["_shards"] |= {"failed": 1, "failures": [lost]}
        if "hits" in each:
            each["hits"] |= {"total": {"value": 0, "relation": "eq"}, "hits": []}


_OF_THE_ENGINE = ("x-elastic-product", "x-opensearch-version")


class Exchange(BaseHTTPRequestHandler):
    """One request at the node. A behaviour calls its methods."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read(self):
        """The request, with its body. Only the first call reads from the connection."""
        if not self.unread:
            return self.seen
        self.unread = False
        if "Transfer-Encoding" in self.headers:
            pieces = []
            while size := int(self.rfile.readline(), 16):
                pieces.append(self.rfile.read(size + 2)[:-2])
            self.rfile.readline()
            self.seen.body = b"".join(pieces)
        else:
            self.seen.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return self.seen

    def reply(self, status=200, body=b"{}", headers=JSON):
        lines = [f"HTTP/1.1 {status} X", *(f"{name}: {value}" for name, value in headers)]
        head = "\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""])
        self.wfile.write(head.encode() + body)

    def ask_engine(self):
        seen = self.read()
        kept = [(k, v) for k, v in seen.headers.items() if k.lower() in ("content-type", "accept")]
        return call(self.server.engine, seen.method, seen.target, seen.body or None, kept)

    def forward(self, added=()):
        reply = self.ask_engine()
        told = [pair for pair in reply.headers.items() if pair[0].lower() in _OF_THE_ENGINE]
        self.reply(reply.status, reply.body, (*JSON, *told, *added))

    def forward_edited(self, edit):
        """Forward it, and let `edit` change the JSON of the engine's reply in place."""
        reply = self.ask_engine()
        edit(result := reply.json)
        self.reply(reply.status, json.dumps(result).encode())

    def lose_shard(self):
        self.forward_edited(without_a_shard)

    def fail(self, status=500):
        self.read()
        self.reply(status, json.dumps(failure(status)).encode())

    def hang_up(self, last_bytes=b""):
        self.read()
        self.wfile.write(last_bytes)
        self.close_connection = True

    def refuse_early(self):
        """Send 413 and reset the connection, with most of the body unread."""
        self.rfile.read(500_000)
        self.reply(413)
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        os.close(self.connection.detach())
        self.close_connection = True

    def stall(self):
        """Stay silent until the other side hangs up, and note that it did."""
        self.read()
        if select.select([self.connection], [], [], 60)[0]:
            self.server.abandoned.append(self.seen)
        self.close_connection = True

    def outwaits(self, seconds):
        """Stay silent for a time. True if the other side has not hung up by then."""
        self.read()
        self.close_connection = bool(select.select([self.connection], [], [], seconds)[0])
        return not self.close_connection

    def handle_expect_100(self):
        return True

    def serve(self):
        self.seen = Seen(self.headers, b"", method=self.command, target=self.requestline.split()[1])
        self.unread = True
        self.server.seen.append(self.seen)
        self.server.behave(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve

    def handle(self):
        with suppress(OSError):
            super().handle()


class Node(ThreadingHTTPServer):
    """Stands before the real engine, notes each request, and does what `behave` says."""

    request_queue_size = 256

    def reset(self):
        self.seen, self.abandoned, self.behave = [], [], Exchange.forward

    def answers(self, *args, **options):
        self.behave = lambda exchange: (exchange.read(), exchange.reply(*args, **options))


@contextmanager
def running_node(engine=None, port=0, tls=None):
    with Node(("127.0.0.1", port), Exchange) as node:
        if tls:
            node.socket = tls.wrap_socket(node.socket, server_side=True)
        node.engine, node.url = (
            engine,
            f"{'https' if tls else 'http'}://127.0.0.1:{node.server_port}",
        )
        node.reset()
        threading.Thread(target=node.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield node
        finally:
            node.shutdown()
