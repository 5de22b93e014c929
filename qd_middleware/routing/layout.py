"""Where an index keeps its text, and how many hits of it a rescue can afford to read."""

import math

import msgspec

from qd_middleware.cluster.searcher import Layout, Searcher
from qd_middleware.config.settings import IndexSettings
from qd_middleware.difficulty.profile import Fields, Profiles
from qd_middleware.http.messages import Transport
from qd_middleware.http.offline import checked, search_request
from qd_middleware.text.fields import detect_fields, document_text
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.ttl_cache import TTLCache

_SAMPLE = 20
_POOL_BYTES = 2_000_000
_SMALLEST_WINDOW = 10
_LITTLE = 300  # Bytes.


class Layouts:
    """Only field names and a size are kept, and no caller is shown them."""

    def __init__(self, profiles: Profiles) -> None:
        self._profiles = profiles
        self._known: TTLCache[tuple[str, float], Layout] = TTLCache(1_000, seconds=600)

    async def of(self, index: str, settings: IndexSettings, searcher: Searcher) -> Layout:
        profile = self._profiles.of(index)
        if (layout := self._known.get((index, profile.changed_at))) is None:
            sources = await searcher.sample(_SAMPLE, settings.fields)
            fields = settings.fields or profile.fields
            if not settings.fields and not any(document_text(each, fields) for each in sources):
                fields = detect_fields(sources)
            kept = {field.partition(".")[0] for field in fields} | set(fields)
            texts = [[value for key, value in each.items() if key in kept] for each in sources]
            size = len(msgspec.json.encode(texts)) / max(len(sources), 1)
            window = min(settings.window, math.floor(_POOL_BYTES / size))
            rest = len(msgspec.json.encode(sources)) / max(len(sources), 1) - size
            # With named fields, the sample shows no others.
            layout = Layout(fields, window, bool(fields) and not settings.fields and rest < _LITTLE)
            if fields and sources:
                self._known.put((index, profile.changed_at), layout)
        if layout.window < _SMALLEST_WINDOW:
            raise GiveUp("documents_too_large")
        return layout


async def survey(
    transport: Transport, profiles: Profiles, index: str, settings: IndexSettings
) -> tuple[str, ...]:
    """Detect the text fields from a sample of the whole index, and save them."""
    request = search_request(index, {"size": _SAMPLE, "_source": ["*"]})
    sources = [h.get("_source", {}) for h in checked(await transport.send(request))["hits"]["hits"]]
    # Saving also marks earlier decisions, which may have lacked vectors, as outdated.
    fields = settings.fields or detect_fields(sources)
    profiles.save(index, Fields(1, fields))
    return fields
