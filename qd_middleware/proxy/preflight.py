"""Catching a wrong --upstream, --index or search field before the first client does.

The proxy has no credentials, so it asks anonymously, and a refusal counts as an answer.
"""

from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from qd_middleware.cluster.layout import survey
from qd_middleware.config.settings import Settings
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.http.messages import Request
from qd_middleware.http.offline import checked
from qd_middleware.http.upstream import Upstream
from qd_middleware.util.errors import QdError

_TIMEOUT_SECONDS = 5
_NOTHING = b'{"size":0,"query":{"match_none":{}}}'


async def preflight(settings: Settings) -> list[str]:
    """Return what the operator should know. Raise `QdError` if the proxy could be of no use."""
    try:
        return [notice async for notice in _notices(settings)]
    except QdError as error:
        raise QdError(f"{error} To start all the same, add --no-check.") from error


async def describe_search_fields(settings: Settings, index: str) -> str:
    """The index's search fields, and how they are known."""
    table, layout = settings.index[index], Profiles(settings).layout(index)
    if table.search_fields:
        return f"{', '.join(table.search_fields)} (set)"
    if not (layout and layout.format > 1):
        layout = None
        with suppress(QdError, msgspec.ValidationError):
            async with _upstream(settings) as upstream:
                layout = await survey(upstream, index, table, ()) if settings.proxy.check else None
    if layout and layout.search_fields:
        return f"{', '.join(layout.search_fields)} (detected)"
    if layout and layout.fields:
        return "none detected, so searches that name a field are relayed. Set `search_fields`."
    return "those named like title or text, and any prose that a caller's documents show"


def _upstream(settings: Settings) -> Upstream:
    return Upstream(replace(settings.upstream, timeout_seconds=_TIMEOUT_SECONDS))


async def _notices(settings: Settings) -> AsyncIterator[str]:
    async with _upstream(settings) as upstream:
        for name in settings.index:
            target = f"/{quote(name, safe='*:')}/_search"
            headers = (("Content-Type", "application/json"),)
            reply = await upstream.send(Request("POST", target, headers, _NOTHING))
            if reply.status in (401, 403, 429) or reply.status >= 500:
                yield f"The cluster answered {reply.status}, so index names were not checked."
                return
            if checked(reply).get("_shards", {}).get("total") == 0:
                yield f'No index matches "{name}" yet.'
