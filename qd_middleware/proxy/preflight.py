"""Catching a wrong --upstream or --index before the first client does.

The proxy has no credentials, so it asks anonymously, and a refusal counts as an answer.
"""

from collections.abc import AsyncIterator
from urllib.parse import quote

from msgspec.structs import replace

from qd_middleware.config.settings import Settings
from qd_middleware.http.messages import Request
from qd_middleware.http.offline import checked
from qd_middleware.http.upstream import Upstream
from qd_middleware.util.errors import QdError

_PATIENCE_SECONDS = 5
_NOTHING = b'{"size":0,"query":{"match_none":{}}}'


async def preflight(settings: Settings) -> list[str]:
    """Return what the operator should know. Raise `QdError` if the proxy could be of no use."""
    try:
        return [notice async for notice in _notices(settings)]
    except QdError as error:
        raise QdError(f"{error} To start all the same, add --no-check.") from error


async def _notices(settings: Settings) -> AsyncIterator[str]:
    async with Upstream(replace(settings.upstream, timeout_seconds=_PATIENCE_SECONDS)) as upstream:
        for name in settings.index:
            target = f"/{quote(name, safe='*:')}/_search"
            headers = (("Content-Type", "application/json"),)
            reply = await upstream.send(Request("POST", target, headers, _NOTHING))
            if reply.status in (401, 403, 429) or reply.status >= 500:
                yield f"The cluster answered {reply.status}, so index names were not checked."
                return
            if checked(reply).get("_shards", {}).get("total") == 0:
                yield f'No index matches "{name}" yet.'
