"""The cascade's first stage: from a request to a case, or to the reason to relay it."""

import dataclasses
from pathlib import Path

import msgspec
import xxhash

from qd_middleware.cache.store import MemoryStore, Store
from qd_middleware.candidates.source import CandidateSource
from qd_middleware.cluster.admission import Budget
from qd_middleware.cluster.connection import Cluster
from qd_middleware.cluster.layout import Layouts
from qd_middleware.cluster.side_requests import SideRequests
from qd_middleware.config.settings import IndexSettings, Settings
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.dsl.abstention import Abstention, Unreadable
from qd_middleware.dsl.envelope import open_envelope, switch
from qd_middleware.dsl.reader import find_text, needs_a_sample
from qd_middleware.dsl.search import TextSearch
from qd_middleware.dsl.search_fields import BY_NAME, SearchFields
from qd_middleware.dsl.target import parse_target
from qd_middleware.embedding.vectors import Vectors
from qd_middleware.http.messages import Request, header
from qd_middleware.routing.case import Case
from qd_middleware.routing.decision import Decision
from qd_middleware.routing.decision_cache import DecisionCache
from qd_middleware.routing.evidence_loader import EvidenceLoader, Sources
from qd_middleware.routing.strategy import MODES
from qd_middleware.snapshot.snapshot import Snapshot
from qd_middleware.snapshot.watcher import Watcher
from qd_middleware.strategies.registry import Plugins
from qd_middleware.text.words import words
from qd_middleware.util.concurrency import Background
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.reasons import Reason
from qd_middleware.util.ttl_cache import TTLCache

_SEARCHES_KEPT, _SEARCH_SECONDS = 1_000, 60
_MOST_WRITES = 256
_LARGEST_KEPT = 2_048
"""Bytes. Once it is read, a request takes some thirty times its size."""


@dataclasses.dataclass
class Reader:
    settings: Settings
    cluster: Cluster
    profiles: Profiles
    plugins: Plugins
    vectors: Vectors | None
    store: Store | None
    """None offline, where nothing is remembered and a search has no budget."""
    candidates: CandidateSource

    def __post_init__(self) -> None:
        settings = self.settings
        self.writes = Background(_MOST_WRITES if self.store else 0)
        """Decisions that are stored after their reply."""
        self._layouts = Layouts()
        self._annotating = {entry for entry, index in settings.index.items() if index.annotate}
        self._watchers: dict[Path, Watcher] = {}
        self._searches: TTLCache[Request, TextSearch] = TTLCache(_SEARCHES_KEPT, _SEARCH_SECONDS)
        self._trace_headers = frozenset(map(str.lower, settings.cache.trace_headers))
        # Replicas that share a cache server may each know the one cluster by another address.
        shared = [() if settings.cache.url else settings.upstream.urls, settings.embedder]
        self._salts = {
            entry: xxhash.xxh3_64_digest(msgspec.json.encode([index, shared, settings.plugin]))
            for entry, index in settings.index.items()
        }
        self._protected = {
            entry: {tuple(words(text)) for text in index.protected_queries}
            for entry, index in settings.index.items()
        }

    async def read(self, request: Request | Abstention, mode: str | None) -> Case | Decision:
        if isinstance(request, Abstention):
            return Decision(request.index, reason=request.reason)
        target = parse_target(request.method, request.target)
        index = target.index if target else ""
        if (entry := self.settings.entry_for(index)) is None:
            return Decision(index, reason=Reason.INDEX_NOT_NAMED)
        settings = self.settings.index[entry]
        mode = (
            (mode or header(request.headers, "x-qd-mode") or settings.mode).lower().replace(" ", "")
        )
        try:
            case = await self.case(request, settings, mode, live=self.store is not None)
        except Unreadable as unreadable:
            return Decision(index, reason=Reason.OFF if mode == "off" else unreadable.reason)
        if mode == "off" or not self.knows(mode):
            reason = Reason.OFF if mode == "off" else Reason.UNKNOWN_MODE
        elif self._protected[entry] and tuple(words(case.search.text)) in self._protected[entry]:
            reason = Reason.PROTECTED
        else:
            return case
        return Decision(index, case.search.text, reason=reason)

    async def case(self, request: Request, settings: IndexSettings, mode: str, live: bool) -> Case:
        """Raises `Unreadable` unless the request is a text search."""
        search = self._searches.get(request)
        envelope = search.envelope if search else open_envelope(request, self._trace_headers)
        side = SideRequests(
            self.cluster, envelope, Budget(self.cluster.admission if live else None)
        )
        profile = self.profiles.of(envelope.target.index)
        predictors = self.plugins.predictors
        sources = Sources(
            side,
            settings,
            profile,
            self._layouts,
            self.candidates,
            predictors,
            self.vectors,
            self.snapshot(envelope.target.index, wait=not live),
        )
        return Case(EvidenceLoader(search or await _search_in(sources, mode), sources), mode)

    def snapshot(self, index: str, wait: bool) -> Snapshot | None:
        """With `wait`, a new snapshot is opened now, and not in the background."""
        profile, vectors = self.profiles.of(index), self.vectors
        folder = profile.snapshot_folder
        if not (folder and vectors and profile.model.snapshot):
            return None
        if folder not in self._watchers:
            identity = vectors.embedder.identity
            self._watchers[folder] = Watcher(folder, identity, profile.language.name)
        return self._watchers[folder].latest(wait)

    def annotates(self, request: Request, index: str | None) -> bool:
        """The caller's header decides, and without one the index's setting."""
        if (asked := switch(request.headers, "x-qd-annotate")) is not None or not self._annotating:
            return bool(asked)
        return self.settings.entry_for(index or "") in self._annotating

    def knows(self, mode: str) -> bool:
        return mode in MODES or self.plugins.strategies.keys() >= set(mode.split(","))

    def cache_for(self, case: Case) -> DecisionCache:
        salt = self._salts[self.settings.entry_for(case.search.index) or ""]
        seconds = self.settings.cache.decision_seconds
        return DecisionCache(self.store or MemoryStore(), self.writes, case, salt, seconds)

    def keep(self, search: TextSearch) -> None:
        """Spare a popular search from being read and rewritten each time that it comes."""
        request = search.envelope.request
        size = len(request.target) + len(request.body) + sum(len(v) for _, v in request.headers)
        small = size <= _LARGEST_KEPT and header(request.headers, "content-encoding") is None
        if small and self._searches.get(request) is None:
            self._searches.put(request, search)


async def _search_in(sources: Sources, mode: str) -> TextSearch:
    """Find the text on the search fields. An index is sampled only if their names do not tell."""
    side, settings, saved = sources.side, sources.settings, sources.profile.layout
    if settings.search_fields:
        return find_text(side.envelope, SearchFields(settings.search_fields, only_these=True))
    try:
        return find_text(side.envelope, SearchFields(saved.search_fields) if saved else BY_NAME)
    except Unreadable as unreadable:
        if (
            unreadable.reason is not Reason.NO_TEXT
            or mode == "off"
            or not needs_a_sample(side.envelope)
        ):
            raise
    try:
        async with side.budget.start(settings.deadline_ms / 1000):
            layout = await sources.layouts.of(side, settings, saved)
    except GiveUp as error:
        raise Unreadable(error.reason) from None
    except TimeoutError:
        raise Unreadable(Reason.DEADLINE) from None
    return find_text(side.envelope, SearchFields(layout.search_fields))
