"""Checking, before long work, that an index is there."""

from qd_middleware.http.messages import Transport
from qd_middleware.http.offline import checked, search_request
from qd_middleware.util.errors import QdError


async def document_count(transport: Transport, index: str) -> int:
    """A pattern that matches nothing is an error here, though not to the cluster."""
    request = search_request(index, {"size": 0, "track_total_hits": True})
    reply = checked(await transport.send(request))
    if not reply["_shards"]["total"]:
        raise QdError(f'No index matches "{index}". Check --index and --upstream.')
    return int(reply["hits"]["total"]["value"])
