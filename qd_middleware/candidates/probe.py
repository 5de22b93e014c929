"""The default candidate source: one side search for the top hits and their text."""

from dataclasses import dataclass, replace

import numpy as np

from qd_middleware.candidates.source import Document, Pool
from qd_middleware.cluster.layout import Layout, median_size
from qd_middleware.cluster.side_requests import SideRequests
from qd_middleware.config.settings import IndexSettings
from qd_middleware.dsl.replies import SideResult
from qd_middleware.dsl.search import TOP, TextSearch
from qd_middleware.text.fields import document_text, field_values
from qd_middleware.text.languages import LANGUAGES
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.json_types import Json
from qd_middleware.util.reasons import Reason

_POOL_BYTES = 2_000_000
_SMALLEST_WINDOW, _SIZE_SAMPLE = 10, 5
_TRACKED_HITS = 100
"""Counting no further lets the engine skip documents that cannot reach the top."""
_OTHER_BYTES = 300
"""With less than this beside the text, filtering `_source` costs the engine more than it saves."""


@dataclass(frozen=True)
class Probe:
    size: int | None = None
    """How many hits to fetch, however large they are, in place of the index's `window`."""

    async def candidates(
        self, search: TextSearch, side: SideRequests, layout: Layout, settings: IndexSettings
    ) -> Pool:
        side.budget.admit()
        window = self.size or await _window(search, side, layout, settings)
        too_large = window < _SMALLEST_WINDOW
        body = _ranked(search)
        if too_large:  # The scores alone still serve prediction, spelling and loosening.
            result = await side.search({**body, "size": _SMALLEST_WINDOW, "_source": False})
        else:
            result = await _with_text(search, side, layout, {**body, "size": window})
        await side.cluster.settle_scores(search)
        return replace(pool_of(result, search, layout, settings), too_large=too_large)


def _ranked(search: TextSearch) -> Json:
    """The text's hits, with ties broken as the caller's own search breaks them."""
    body = {"query": search.queries.probe, "track_total_hits": _TRACKED_HITS}
    return body | search.envelope.sorting.for_the_pool


def top_hits_body(search: TextSearch, layout: Layout) -> Json | None:
    """What asks for the top ten with their text, unless the documents are too large for that."""
    body = _ranked(search) | {"size": TOP}
    small = layout.text_bytes * TOP <= _POOL_BYTES
    return {**body, "_source": _text_fields(search, layout) or False} if small else None


def pool_of(
    result: SideResult, search: TextSearch, layout: Layout, settings: IndexSettings
) -> Pool:
    hits, compared = result.hits.hits, (*layout.fields, *search.queries.fields)
    is_query = LANGUAGES[settings.language or "english"].same_words_as(search.plain_text)
    documents = [
        Document(
            hit.index,
            hit.id,
            document_text(hit.source, layout.fields),
            exact=any(map(is_query, field_values(hit.source, compared))),
        )
        for hit in hits
    ]
    return Pool(
        documents,
        np.array([hit.score or 0.0 for hit in hits]),
        result.total or 0,
        unique_ids=result.shards.total == 1 or all(hit.index == search.index for hit in hits),
    )


async def _window(
    search: TextSearch, side: SideRequests, layout: Layout, settings: IndexSettings
) -> int:
    """How many hits fit in a probe. Large documents count only if this caller's hits are large."""
    if layout.text_bytes * settings.window <= _POOL_BYTES:
        return settings.window
    body = {"query": search.queries.probe, "size": _SIZE_SAMPLE, "_source": list(layout.fields)}
    sources = [hit.source for hit in (await side.search(body)).hits.hits]
    return min(settings.window, _POOL_BYTES // median_size(sources or [{}]))


async def _with_text(
    search: TextSearch, side: SideRequests, layout: Layout, body: Json
) -> SideResult:
    if layout.fields and layout.other_bytes < _OTHER_BYTES:
        try:
            return await side.search({**body, "_source": True})
        except GiveUp as error:
            # An unfiltered `_source` comes as it was indexed, which may be with comments.
            if error.reason is not Reason.PROBE_UNREADABLE:
                raise
    return await side.search({**body, "_source": _text_fields(search, layout) or False})


def _text_fields(search: TextSearch, layout: Layout) -> list[str]:
    searched = [name for name in search.queries.fields if "*" not in name]
    # `_source` has a multi-field's value under its parent's name.
    parents = [name.rpartition(".")[0] or name for name in searched]
    return list(dict.fromkeys([*layout.fields, *searched, *parents]))
