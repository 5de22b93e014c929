"""A reordered first page, put together from the reply to the caller's own request.

Reordering changes neither the total nor the facets, and most of the page's hits are in that reply
already. So the cluster is asked only for the newcomers: the pinned documents that the reply lacks.
The result is the page that the cluster would return for the whole rewritten search.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np
from msgspec import Raw
from propcache.api import cached_property

from qd_middleware.dsl.annotating import carrying
from qd_middleware.dsl.bodies import encode
from qd_middleware.dsl.plan import PLACED, Pin
from qd_middleware.dsl.replies import parsed
from qd_middleware.dsl.search import TextSearch
from qd_middleware.http.messages import Reply, Request

_LARGEST_PAGE = 100
"""Hits. Writing a larger page again would hold up other callers."""

Members = dict[str, Raw]
"""A JSON object whose values stay as the cluster wrote them."""


class _Hit(msgspec.Struct, frozen=True):
    index: str
    id: str
    score: float
    members: Members

    def scoring(self, pin: Pin) -> "_Hit":
        written = Raw(str(np.float32(pin.score)))  # Scores are 32-bit floats in the cluster.
        members = self.members | {"_score": written}
        if "sort" in members:  # The score comes first, and `search_after` goes on from it.
            members["sort"] = Raw(encode([written, *_items(members["sort"])[1:]]))
        return _Hit(self.index, self.id, float(bytes(written)), members)


class _Listing(NamedTuple):
    """A reply's top level, its `hits` object, and the hits in that."""

    top: Members
    section: Members
    hits: list[_Hit]


class Page:
    def __init__(self, search: TextSearch, original: Reply, listing: _Listing) -> None:
        self._search, self._original, self._listing = search, original, listing
        pins = {(pin.index, pin.id): pin for pin in search.plan.pins}
        self._kept, unpinned = list[_Hit](), listing.hits[-1].score
        for hit in listing.hits:
            pin = pins.pop((None, hit.id), None) or pins.pop((hit.index, hit.id), None)
            self._kept.append(hit.scoring(pin) if pin else hit)
            unpinned = unpinned if pin else max(unpinned, hit.score)
        # A page that is not full holds every match.
        self._newcomers = [*pins.values()] if len(listing.hits) == search.envelope.size else []
        self._floor = _floor(search.plan.pins, unpinned)

    @classmethod
    def of(cls, search: TextSearch, original: Reply) -> Self | None:
        """None if the cluster has to render the page. `search` is under its plan."""
        if not search.keeps_all_but_the_order or search.envelope.size > _LARGEST_PAGE:
            return None
        listing = _listed(original)
        # A search pipeline may have changed the order.
        if not (listing and listing.hits and listing.hits == _by_score(listing.hits)):
            return None
        page = cls(search, original, listing)
        return page if page._is_certain(page._scores_at_best) else None

    @property
    def request(self) -> Request | None:
        """The search for the newcomers. None if none of them can reach the page."""
        best = self._scores_at_best
        wanted = sum(pin.score >= best[-1] for pin in self._newcomers)
        lowest = min(hit.score for hit in self._kept)
        able = [pin for pin in self._newcomers if pin.score > lowest]
        return self._search.only(able, wanted) if wanted else None

    def reply(self, newcomers: Reply | None) -> Reply | None:
        """Give the complete reply to `request`. None if the cluster has to render the page."""
        top, section, _ = self._listing
        hits = self._kept
        if newcomers:
            found = _listed(newcomers)
            if not (found and all(map(self._has_its_pinned_score, found.hits))):
                return None
            hits = [*hits, *found.hits]
            if "took" in top and "took" in found.top:
                top = top | {"took": Raw(encode(_number(top["took"]) + _number(found.top["took"])))}
        hits = _by_score(hits)[: len(self._kept)]
        if not self._is_certain([hit.score for hit in hits]):
            return None
        changes: dict[str, object] = {"hits": [hit.members for hit in hits]}
        if section.get("max_score", _NULL) != _NULL:
            changes["max_score"] = hits[0].members["_score"]
        return carrying(self._original, encode(top | {"hits": section | changes}))

    def _has_its_pinned_score(self, hit: _Hit) -> bool:
        """False if a search pipeline has scored the newcomer again."""
        return any(
            pin.id == hit.id and math.isclose(pin.score, hit.score, rel_tol=1e-6)
            for pin in self._newcomers
        )

    @cached_property
    def _scores_at_best(self) -> list[float]:
        """The page's scores if the caller's query matches every newcomer."""
        scores = [hit.score for hit in self._kept] + [pin.score for pin in self._newcomers]
        return sorted(scores, reverse=True)[: len(self._kept)]

    def _is_certain(self, scores: Sequence[float]) -> bool:
        return scores[-1] > self._floor


def _floor(pins: Sequence[Pin], unpinned: float) -> float:
    """The score at and below which a page may hold a document that neither reply shows.

    The first pins outrank every unpinned document. Later ones may push a hit down among those.
    """
    pushed_down = any(pin.score <= unpinned for pin in pins[PLACED:])
    return pins[PLACED].score if pushed_down else 0.0


def _by_score(hits: Sequence[_Hit]) -> list[_Hit]:
    return sorted(hits, key=lambda hit: -hit.score)


def _listed(reply: Reply) -> _Listing | None:
    """None if the reply is too large to hold, is not valid JSON, or lacks ids or scores."""
    top = parsed(reply, Members) or {}
    try:
        section = _members(top["hits"])
        hits = [
            _Hit(_text(each["_index"]), _text(each["_id"]), _score(each["_score"]), each)
            for each in _objects(section["hits"])
        ]
    except (KeyError, ValueError, RecursionError):
        return None
    return _Listing(top, section, hits)


_NULL = Raw(b"null")
_members = msgspec.json.Decoder(Members).decode
_objects = msgspec.json.Decoder(list[Members]).decode
_items = msgspec.json.Decoder(list[Raw]).decode
_text = msgspec.json.Decoder(str).decode
_score = msgspec.json.Decoder(float).decode
_number = msgspec.json.Decoder(int).decode
