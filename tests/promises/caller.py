from urllib.parse import unquote

from tests.proxy.talk import call


class Caller:
    def __init__(self, url, index):
        self.url, self.index = url, index

    def send(self, body, path="_search", *, index=None, mode=None, headers=()):
        headers = (*headers, *([("X-QD-Mode", mode)] if mode else []))
        reply = call(self.url, "POST", f"/{index or self.index}/{path}", body, headers)
        assert reply.status == 200, reply.body
        reply.route = reply.headers.get("X-QD-Route")
        reply.query = unquote(reply.headers.get("X-QD-Query", "")) or None
        return reply
