"""Keeping clients on the proxy when they ask the cluster for its nodes' addresses."""

import re

import msgspec

from qd_middleware.http.messages import Reply
from qd_middleware.http.wire import Message
from qd_middleware.util.json_types import Json

# This matches the clients' sniffing requests. An operator's plain `GET /_nodes` is left unchanged.
_SNIFF = re.compile(r"/_nodes/([^/?]+/)?([^/?]*(,|%2[Cc]))?http((,|%2[Cc])[^/?]*)?/?(\?|$)")


def is_sniff(request: Message) -> bool:
    if "/_nodes/" not in request.target or request.length or request.chunked:
        return False
    return request.method == "GET" and bool(_SNIFF.match(request.target))


def with_proxy_address(host: str, secure: bool, reply: Reply) -> Reply:
    """Replace each node's published address with `host`, by which the client reached the proxy."""
    address = host if re.search(r":\d+$", host) else f"{host}:{443 if secure else 80}"
    try:
        info = msgspec.json.decode(reply.body, type=Json)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return reply
    nodes = info.get("nodes", {}).values()
    published = [node["http"] for node in nodes if "publish_address" in node.get("http", ())]
    if not published:
        return reply
    for http in published:
        http["publish_address"] = address
    body = msgspec.json.encode(info)
    pretty = reply.body.endswith(b"\n")
    return msgspec.structs.replace(
        reply, body=msgspec.json.format(body) + b"\n" if pretty else body
    )
