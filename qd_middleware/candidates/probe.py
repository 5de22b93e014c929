"""The default candidate source: one side search for the top hits and their text."""

import time

import numpy as np

from qd_middleware.candidates.source import Document, Pool
from qd_middleware.cluster.layout import Layout
from qd_middleware.cluster.side_requests import SideRequests
from qd_middleware.config.settings import IndexSettings
from qd_middleware.dsl.search import TextSearch
from qd_middleware.text.fields import document_text, field_values
from qd_middleware.text.languages import LANGUAGES
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.reasons import Reason

_POOL_BYTES = 2_000_000
_SMALLEST_WINDOW = 10
_TRACKED_HITS = 100
"""Counting no further lets the engine skip documents that cannot reach the top."""
_OTHER_BYTES = 300
"""With less than this beside the text, filtering `_source` costs the engine more than it saves."""


class Probe:
    async def candidates(
        self, search: TextSearch, side: SideRequests, layout: Layout, settings: IndexSettings
    ) -> Pool:
        window = min(settings.window, _POOL_BYTES // max(layout.text_bytes, 1))
        if window < _SMALLEST_WINDOW:
            raise GiveUp(Reason.DOCUMENTS_TOO_LARGE)
        side.budget.admit()
        started = time.monotonic()
        searched = [name for name in search.queries.fields if "*" not in name]
        # `_source` has a multi-field's value under its parent's name.
        parents = [name.rpartition(".")[0] or name for name in searched]
        fields = list(dict.fromkeys([*layout.fields, *searched, *parents]))
        unfiltered = bool(layout.fields) and layout.other_bytes < _OTHER_BYTES
        body = {"query": search.queries.probe, "size": window, "track_total_hits": _TRACKED_HITS}
        try:
            result = await side.search({**body, "_source": unfiltered or fields or False})
        except GiveUp as error:
            if not unfiltered or error.reason is not Reason.PROBE_UNREADABLE:
                raise
            # An unfiltered `_source` comes as it was indexed, which may be with comments.
            result = await side.search({**body, "_source": fields})
        side.cluster.latency.note_probe(search.index, time.monotonic() - started)
        hits, compared = result.hits.hits, (*layout.fields, *search.queries.fields)
        is_query = LANGUAGES[settings.language].same_words_as(search.plain_text)
        return Pool(
            [
                Document(
                    hit.index,
                    hit.id,
                    document_text(hit.source, layout.fields),
                    any(map(is_query, field_values(hit.source, compared))),
                )
                for hit in hits
            ],
            np.array([hit.score or 0.0 for hit in hits]),
            result.total or 0,
            unique_ids=result.shards.total == 1 or all(hit.index == search.index for hit in hits),
        )
