"""Where an index keeps its text, as a sample of its documents shows."""

from collections.abc import Awaitable, Callable, Sequence
from statistics import median
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from qd_middleware.cluster.restrictions import Restrictions
from qd_middleware.cluster.side_requests import SideRequests
from qd_middleware.config.settings import IndexSettings
from qd_middleware.dsl.replies import SideResult
from qd_middleware.dsl.search_fields import detect_search_fields
from qd_middleware.http.messages import Headers, Reply, Request, Transport
from qd_middleware.http.offline import checked
from qd_middleware.text.fields import detect_fields, document_text
from qd_middleware.text.languages import LANGUAGES
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.json_types import Json
from qd_middleware.util.reasons import Reason
from qd_middleware.util.ttl_cache import TTLCache

Search = Callable[[Json], Awaitable[SideResult]]

_SAMPLE = 20
_NONSENSE = "ꙮꙮꙮ"
"""Letters that no document has, not even as n-grams."""
_LAYOUTS_KEPT, _LAYOUT_SECONDS = 1_000, 600


class Layout(msgspec.Struct, frozen=True):
    """`qd warm` saves this as the index's fields file. Format 1 holds only `fields`."""

    format: Literal[1, 2]
    fields: tuple[str, ...]
    """The `_source` fields that hold a document's text, headings first."""
    search_fields: tuple[str, ...] = ()
    """The headings and prose that were detected."""
    lexical: bool = False
    """True if a `match` on those is known to look for words, and not for vectors."""
    text_bytes: int = 0
    """The median size of those fields."""
    other_bytes: int = 0
    """The median size of the rest of `_source`."""
    filters_source: bool = True
    """False if asking for only the fields loses text, as where a search pipeline renames one."""


class Layouts:
    """Without a saved layout, each caller gets a sample of the documents that it can see."""

    def __init__(self) -> None:
        self._sampled: TTLCache[object, Layout] = TTLCache(_LAYOUTS_KEPT, _LAYOUT_SECONDS)
        self._lexical: TTLCache[object, bool] = TTLCache(_LAYOUTS_KEPT, _LAYOUT_SECONDS)

    async def of(self, side: SideRequests, settings: IndexSettings, saved: Layout | None) -> Layout:
        if saved and saved.format > 1 and settings.fields in ((), saved.fields):
            if not saved.filters_source:
                side.stop_filtering_source()
            return saved
        key = side.envelope.scope, saved
        if (layout := self._sampled.get(key)) is None:
            layout = await _survey(side.search, settings, saved.fields if saved else ())
            if layout.text_bytes:
                self._sampled.put(key, layout)
        return layout

    async def require_lexical(
        self, side: SideRequests, layout: Layout, fields: Sequence[str]
    ) -> None:
        """Give up unless the search is known to match words in these fields."""
        known = layout.search_fields if layout.lexical else ()
        unknown = tuple(name for name in fields if "*" not in name and name not in known)
        if unknown and not self._lexical.get(key := (side.envelope.scope, unknown)):
            if await _searches_vectors(side.search, *unknown):
                raise GiveUp(Reason.VECTOR_SEARCH)
            self._lexical.put(key, True)


async def survey(
    transport: Transport, index: str, settings: IndexSettings, credentials: Headers
) -> Layout:
    """The layout as these credentials see it. Raises `QdError` with the cause."""

    async def send(body: Json) -> Reply:
        headers = (("Content-Type", "application/json"), *credentials)
        target = f"/{quote(index, safe='*,:')}/_search"
        return await transport.send(Request("POST", target, headers, msgspec.json.encode(body)))

    async def search(body: Json) -> SideResult:
        reply, _ = await Restrictions().search(send, body)
        return msgspec.convert(checked(reply), SideResult)

    layout = await _survey(search, settings, ())
    lexical = [name for name in layout.search_fields if not await _searches_vectors(search, name)]
    filters = not layout.fields or await _filtering_keeps_text(search, layout.fields)
    return replace(layout, search_fields=tuple(lexical), lexical=True, filters_source=filters)


async def _filtering_keeps_text(search: Search, fields: Sequence[str]) -> bool:
    whole = (await search({"size": _SAMPLE, "_source": ["*"]})).hits.hits
    texts = {(hit.index, hit.id): document_text(hit.source, fields) for hit in whole}
    same = {"ids": {"values": [hit.id for hit in whole]}}
    filtered = (await search({"query": same, "size": _SAMPLE, "_source": list(fields)})).hits.hits
    return all(
        texts.get((hit.index, hit.id)) in (None, document_text(hit.source, fields))
        for hit in filtered
    )


async def _searches_vectors(search: Search, *fields: str) -> bool:
    """`match` on a `semantic_text` field is a vector search, which has hits for any text at all."""
    clauses = [{"match": {name: {"query": _NONSENSE, "lenient": True}}} for name in fields]
    body = {"query": {"bool": {"should": clauses}}, "size": 0, "track_total_hits": 1}
    return bool((await search(body)).total)


async def _survey(search: Search, settings: IndexSettings, saved: Sequence[str]) -> Layout:
    # Any filter on `_source` makes the engine write it as valid JSON.
    result = await search({"size": _SAMPLE, "_source": ["*"], "track_total_hits": False})
    sources = [hit.source for hit in result.hits.hits]
    still_valid = any(document_text(source, saved) for source in sources)
    fields = settings.fields or (tuple(saved) if still_valid else detect_fields(sources))
    layout = Layout(
        2, fields, detect_search_fields(sources, LANGUAGES[settings.language or "english"])
    )
    if not (fields and sources):
        return layout
    kept = {field.partition(".")[0] for field in fields} | set(fields)
    text = median_size([{k: v for k, v in each.items() if k in kept} for each in sources])
    return replace(layout, text_bytes=text, other_bytes=median_size(sources) - text)


def median_size(sources: Sequence[Json]) -> int:
    return int(median(len(msgspec.json.encode(source)) for source in sources))
