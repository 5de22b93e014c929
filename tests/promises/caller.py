import json
from urllib.parse import unquote

from tests.proxy.talk import NDJSON, call


def lines(bodies):
    """The body of an `_msearch` on the index that its URL names."""
    return "".join(f"{{}}\n{json.dumps(body)}\n" for body in bodies).encode()


def described(reply):
    """The reply, with what the proxy's headers say as attributes."""
    reply.route = reply.headers.get("X-QD-Route")
    reply.reason = reply.headers.get("X-QD-Reason")
    reply.query = unquote(reply.headers.get("X-QD-Query", "")) or None
    return reply


def shown(reply):
    """All that a reply shows to its caller, as lower-case text."""
    return (unquote(str(reply.headers)) + reply.body.decode()).lower()


def counts(result, name):
    """A facet's counts by value, from the JSON of a reply."""
    return {each["key"]: each["doc_count"] for each in result["aggregations"][name]["buckets"]}


class Caller:
    def __init__(self, url, index, headers=()):
        self.url, self.index, self.headers = url, index, tuple(headers)

    def attempt(self, body, path="_search", *, index=None, mode=None, headers=()):
        """The reply, whatever its status."""
        headers = (*self.headers, *headers, *([("X-QD-Mode", mode)] if mode else []))
        return described(call(self.url, "POST", f"/{index or self.index}/{path}", body, headers))

    def send(self, body, path="_search", **options):
        reply = self.attempt(body, path, **options)
        assert reply.status == 200, reply.body
        return reply

    def batch(self, bodies, path="_msearch", **options):
        return self.send(lines(bodies), path, headers=NDJSON, **options)

    def walk(self, body, size, start=0, **options):
        """The ids on every page from `start` on, by `from`."""
        ids = []
        while page := self.send({**body, "from": start + len(ids), "size": size}, **options).ids:
            ids += page
        return ids

    def walk_after(self, body, **options):
        """The ids on every page, by `search_after`. A walk that goes in circles is cut short."""
        ids, first = [], self.send(body, **options)
        hits = first.json["hits"]["hits"]
        while hits and len(ids) <= first.total:
            ids += [hit["_id"] for hit in hits]
            after = {**body, "search_after": hits[-1]["sort"]}
            hits = self.send(after, **options).json["hits"]["hits"]
        return ids
