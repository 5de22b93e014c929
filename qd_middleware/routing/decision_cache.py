"""The three things that are remembered between requests, and the key that makes each safe.

- A decision is kept under the search and all of the caller's headers, so no other caller gets it.
- A reordering is kept under its whole input, the pool included. Any caller that finds it would
  have computed it, so a walk keeps its order even if a header changes with each request.
- What became of a first page is kept for the later pages. It holds no word, id or score.

Nothing is renewed by being read.
"""

import enum
import time
from collections.abc import Mapping
from typing import TypeVar

import msgspec
import xxhash
from msgspec.structs import asdict, replace

from qd_middleware.cache.store import Store
from qd_middleware.dsl.envelope import digest
from qd_middleware.dsl.plan import Pin
from qd_middleware.dsl.tree import leaves
from qd_middleware.http.messages import header
from qd_middleware.routing.case import Case
from qd_middleware.routing.decision import Decision, Sense
from qd_middleware.util.concurrency import Background
from qd_middleware.util.reasons import Reason

T = TypeVar("T")

_FORMAT = b"2"


class FirstPage(enum.Enum):
    """What became of a search's first page."""

    RESCUED = 1
    UNTOUCHED = 2
    """Its rescue failed."""
    UNESCALATED = 3
    """It was rescued, and then its escalation failed."""


class _Entry(msgspec.Struct, array_like=True):
    made_at: float
    decision: Decision


class _Reordering(msgspec.Struct, array_like=True):
    """The fields of a `Case` that `Router.reorder` settles."""

    difficulty: float | None
    label: str | None
    predictors: Mapping[str, float]
    ambiguity: float | None
    reason: Reason | None
    route: tuple[str, ...]
    notes: dict[str, str]
    senses: tuple[Sense, ...]
    pins: tuple[Pin, ...]


_encode = msgspec.msgpack.Encoder().encode


class DecisionCache:
    """The entries of one search. `salt` stands for the settings."""

    def __init__(
        self, store: Store, background: Background, case: Case, salt: bytes, seconds: float
    ) -> None:
        self._store = store
        self._background = background
        self._search = case.search
        self._salt = _FORMAT + salt + case.mode.encode()
        self._seconds = seconds
        self._model_since = case.loader.sources.profile.changed_at
        self._key = self._digest(b"decision", case.search.envelope.scope)
        self.stale: Decision | None = None
        """A decision that `recall` found too old to begin a walk with."""

    async def recall(self) -> Decision | None:
        """A walk begins only in the first half of a decision's life, so that it has time to end."""
        if (entry := _decoded(await self._store.decision(self._key), _Entry)) is None:
            return None
        decision = replace(entry.decision, remembered=True, searches=1)
        since = max(self._model_since, time.time() - self._seconds / 2)
        if self._search.envelope.later_page or entry.made_at >= since:
            return decision
        self.stale = decision
        return None

    async def first_page(self) -> FirstPage | None:
        """What became of this caller's first page, or else of one with the same credentials."""
        own = self._search.envelope.later_page and await self._store.decision(self._own_page_key)
        return _decoded(own or await self._store.decision(self._page_key), FirstPage)

    async def keep(self, decision: Decision) -> None:
        """Call it once the cluster has answered."""
        if decision.remembered or decision.reason is Reason.FIRST_PAGE_FELL_BACK:
            return
        keep, seconds = self._store.keep_decision, self._seconds
        if decision.failed:
            if not self._search.envelope.later_page:
                fate = _encode(_fate_of(decision))
                await keep(self._own_page_key, fate, seconds, replace=True)
                await keep(self._page_key, fate, seconds)
        elif decision.route:
            await self._keep_decision(decision)
            await keep(self._page_key, _encode(FirstPage.RESCUED), seconds, replace=True)
        # A search that passed has the same pages as one that fell back, so it leaves no marker.
        elif decision.searches > 1:
            await self._keep_decision(decision)
        elif decision.difficulty is not None and decision.reason is None:
            # It follows from the caller's reply alone, so no later page depends on this write.
            self._background.start(lambda: self._keep_decision(decision))

    async def _keep_decision(self, decision: Decision) -> None:
        entry = _encode(_Entry(time.time(), decision))
        await self._store.keep_decision(self._key, entry, self._seconds, replace=True)

    async def reordering_key(self, case: Case) -> bytes:
        pool, search = await case.pool(), case.search
        # Neighbours are left out, so that a walk keeps its order when a new snapshot is published.
        if case.shortlist and pool is case.shortlist.pool:
            pool = case.shortlist.hits
        content = _encode([[document.id, document.text] for document in pool.documents])
        # A forest also reads the caller's document frequencies, which the pool does not fix.
        caller = search.envelope.scope if case.model.classifier else None
        return digest(
            [self._salt, self._model_since, caller, search.envelope.wants_senses, search.boosted],
            [[leaf.raw for leaf in leaves(search.tree)], search.plan, case.strategies, case.notes],
            [xxhash.xxh3_128_digest(content), pool.scores.tobytes(), case.results is None],
        )

    async def recall_reordering(self, key: bytes, case: Case) -> Case | None:
        return _reordered(case, await self._store.decision(key))

    async def keep_reordering(self, key: bytes, case: Case) -> Case:
        """Return the reordering that stands, as another worker may have made one meanwhile."""
        value = _encode([getattr(case, name) for name in _Reordering.__struct_fields__])
        standing = await self._store.keep_decision(key, value, self._seconds)
        return case if standing == value else _reordered(case, standing) or case

    @property
    def _own_page_key(self) -> bytes:
        return self._digest(b"first page", self._search.envelope.scope)

    @property
    def _page_key(self) -> bytes:
        credentials = header(self._search.envelope.request.headers, "authorization")
        return self._digest(b"any first page", digest(ascii(credentials)))

    def _digest(self, kind: bytes, caller: bytes) -> bytes:
        return xxhash.xxh3_128_digest(self._search.key + caller + kind + self._salt)


def _fate_of(failed: Decision) -> FirstPage:
    rescued = failed.reason is Reason.ESCALATION_FAILED
    return FirstPage.UNESCALATED if rescued else FirstPage.UNTOUCHED


def _reordered(case: Case, value: bytes | None) -> Case | None:
    reordering = _decoded(value, _Reordering)
    return replace(case, **asdict(reordering)) if reordering else None


def _decoded(value: bytes | None, kind: type[T]) -> T | None:
    """A damaged entry reads as a miss."""
    try:
        return msgspec.msgpack.decode(value, type=kind) if value else None
    except ValueError:
        return None
