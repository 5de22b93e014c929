"""The one pipeline that the proxy, the commands and the Python API all run."""

import asyncio
import dataclasses
import time
from collections.abc import Collection, Sequence

import msgspec
import xxhash
from msgspec.structs import replace

from qd_middleware.cache.store import MemoryStore, Store
from qd_middleware.cluster.searcher import Cluster, Searcher
from qd_middleware.config.settings import IndexSettings, Settings
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.dsl import msearch
from qd_middleware.dsl.abstention import Abstention
from qd_middleware.dsl.reader import read
from qd_middleware.dsl.search import TextSearch
from qd_middleware.dsl.target import parse_target
from qd_middleware.embedding.vectors import Vectors
from qd_middleware.http.messages import Reply, Request, Transport, header
from qd_middleware.pipeline import cascade
from qd_middleware.pipeline.early_exit import anticipate
from qd_middleware.pipeline.execution import Verdict, deliver, deliver_batch
from qd_middleware.routing.case import Case
from qd_middleware.routing.decision import Answer, Decision
from qd_middleware.routing.decision_cache import Backlog, Memory
from qd_middleware.routing.layout import Layouts, survey
from qd_middleware.routing.router import Router
from qd_middleware.strategies.registry import MODES, strategies_for
from qd_middleware.text.words import words
from qd_middleware.util.errors import QdError
from qd_middleware.util.ttl_cache import TTLCache

_RESCUED_KEPT = 1_000
_LARGEST_KEPT = 2_048  # Bytes. Once read, a request takes some thirty times its size.


class Pipeline:
    """Open one with `open_pipeline`."""

    def __init__(
        self,
        settings: Settings,
        transport: Transport,
        store: Store,
        offline: bool,
    ) -> None:
        self.settings = settings
        self.transport = transport
        self.vectors: Vectors | None = None
        self.profiles = Profiles(settings)
        self.router = Router(strategies_for(settings))
        self.notices: list[str] = []
        """What an operator should know, such as that the embedder is missing."""
        self._store = store
        self.offline = offline
        self._cluster = Cluster(transport, pause=not offline)
        self._layouts = Layouts(self.profiles)
        self._backlog = Backlog()
        self._rescued: TTLCache[Request, TextSearch] = TTLCache(_RESCUED_KEPT)
        # Replicas that share a cache server may each know the one cluster by another address.
        cluster = () if settings.cache.url else settings.upstream.urls
        self._salts = {
            entry: xxhash.xxh3_64_digest(msgspec.json.encode([own, cluster, settings.embedder]))
            for entry, own in settings.index.items()
        }
        self._protected = {
            entry: {tuple(words(text)) for text in own.protected_queries}
            for entry, own in settings.index.items()
        }

    def wants(self, method: str, target: str) -> bool:
        """Whether a request's body is worth reading."""
        found = parse_target(method, target)
        return found is not None and (
            found.endpoint == "_msearch" or self.settings.entry_for(found.index) is not None
        )

    async def answer(self, request: Request, mode: str | None = None) -> Answer:
        """The reply to the request, or to its rescue. Raises only `ClusterUnreachable`."""
        if (items := _batch_items(request)) is None:
            # A search that comes again to the byte is not read or rewritten again.
            search = self._rescued.get(request) or read(request)
            verdict = await self._judge(search, request, mode, may_send=True)
            if verdict.search and verdict.decision.route and _is_small(request):
                self._rescued.put(request, verdict.search)
            return await deliver(self._cluster, request, verdict)
        return await deliver_batch(self._cluster, request, await self._judge_all(items, mode))

    async def shadow(self, request: Request, reply: Reply) -> Sequence[Decision]:
        """What `answer` would decide about a request that has already been answered."""
        if (items := _batch_items(request)) is None:
            return [(await self._judge(read(request), request, None, own=reply)).decision]
        return [verdict.decision for verdict in await self._judge_all(items, None)]

    async def predict(self, request: Request, names: Collection[str]) -> dict[str, float]:
        return await self.case(request).predict(names)

    async def fields(self, index: str) -> tuple[str, ...]:
        """The index's text fields. Detected ones are saved, so that the proxy reads the same."""
        own = self.settings.index[self.settings.entry_for(index) or index]
        return await survey(self.transport, self.profiles, index, own)

    async def finish(self) -> None:
        await self._backlog.finish()

    def forget_counts(self) -> None:
        """Drop the cached document frequencies, so that the next search pays for its own."""
        self._cluster.counts.clear()

    def check_mode(self, mode: str) -> None:
        if not self._knows(mode):
            choices = ", ".join([*MODES, *self.router.strategies])
            raise QdError(f'The mode "{mode}" is unknown. Choose from {choices}.')

    def _knows(self, mode: str) -> bool:
        return mode in MODES or self.router.strategies.keys() >= set(mode.split(","))

    def case(self, request: Request, *, trusting: bool = False) -> Case:
        """A fresh case with no deadline, for the offline commands.

        A `trusting` one uses the embedder even where calibration found that it does not suit.
        """
        search = read(request)
        if isinstance(search, Abstention):
            raise QdError(f"This request is not a text search that qd reads: {search.reason}.")
        own = self.settings.index.get(self.settings.entry_for(search.index) or "", IndexSettings())
        return self._case(search, own, trusting)

    def _case(self, search: TextSearch, own: IndexSettings, trusting: bool = False) -> Case:
        searcher = Searcher(self._cluster, search)
        profile = self.profiles.of(search.index)
        if trusting:
            profile = dataclasses.replace(profile, embedder_suits=True)
        return Case(search, own, profile, searcher, self._layouts, self.vectors)

    async def _judge_all(
        self, items: Sequence[Request | Abstention], mode: str | None
    ) -> Sequence[Verdict]:
        async def judge(item: Request | Abstention) -> Verdict:
            if isinstance(item, Abstention):
                return Verdict(Decision(item.index, reason=item.reason))
            return await self._judge(read(item), item, mode)

        return await asyncio.gather(*map(judge, items))

    async def _judge(
        self,
        search: TextSearch | Abstention,
        request: Request,
        mode: str | None,
        own: Reply | None = None,
        may_send: bool = False,
    ) -> Verdict:
        if (entry := self.settings.entry_for(search.index or "")) is None:
            return Verdict(Decision(search.index, reason="index_not_named"))
        settings = self.settings.index[entry]
        mode = mode or header(request.headers, "x-qd-mode") or settings.mode
        mode = mode.lower().replace(" ", "")
        if isinstance(search, Abstention):
            return Verdict(Decision(search.index, reason="off" if mode == "off" else search.reason))
        if reason := self._refusal(search, entry, mode):
            return Verdict(Decision(search.index, search.text, reason=reason))

        started = time.monotonic()
        memory = Memory(
            MemoryStore() if self.offline else self._store,
            search,
            self._salts[entry] + mode.encode(),
            self.settings.cache.decision_seconds,
            self.profiles.of(search.index).changed_at,
        )
        if remembered := await memory.recall():
            decision = replace(remembered, searches=1, added_ms=_ms_since(started))
            return Verdict(decision, search, memory)

        if may_send and self._goes_first(search, mode):
            meanwhile = asyncio.create_task(self._anticipate(search, settings, memory))
            own = await self._cluster.send(request, search)
            case, doubtful = await meanwhile
        else:
            case, doubtful = self._case(search, settings), None
        if own and own.status != 200:
            return Verdict(Decision(search.index, search.text, reason="cluster_error"), own=own)
        own_ms, started = _ms_since(started), time.monotonic()
        if not self.offline:
            # A rescue will have to run the search once more, so that time comes off the deadline.
            allowed = max(settings.deadline_ms - own_ms, settings.deadline_ms / 2)
            case.searcher.deadline = started + allowed / 1000
        await cascade.decide(case, mode, self.router, memory, own, doubtful)

        decision = case.decision()
        if case.easy and not (decision.route or decision.reason):
            self._backlog.add(memory, decision)
        else:
            decision = await memory.keep(decision)
        again = own is not None and bool(decision.route)
        added_ms = _ms_since(started) + own_ms * again
        decision = replace(decision, searches=1 + case.searcher.sent + again, added_ms=added_ms)
        return Verdict(decision, search, memory, own)

    def _goes_first(self, search: TextSearch, mode: str) -> bool:
        """Whether the caller's own request is the first pass. A rescue must then run it again."""
        if mode not in ("auto", "observe"):
            return False
        if search.unranked:
            return search.reply_holds_total
        slow = search.decorated and self._cluster.pace.dwarfs_probe(search.index)
        return search.reply_holds_top and not slow

    async def _anticipate(
        self, search: TextSearch, own: IndexSettings, memory: Memory
    ) -> tuple[Case, Sequence[str] | None]:
        case = self._case(search, own)
        return case, await anticipate(case, self.router, memory)

    def _refusal(self, search: TextSearch, entry: str, mode: str) -> str | None:
        if mode == "off":
            return "off"
        if not self._knows(mode):
            return "unknown_mode"
        protected = self._protected[entry]
        return "protected" if protected and tuple(words(search.text)) in protected else None


def _batch_items(request: Request) -> Sequence[Request | Abstention] | None:
    target = parse_target(request.method, request.target)
    if target is None or target.endpoint != "_msearch":
        return None
    items = msearch.split(request)
    return [items] if isinstance(items, Abstention) else items


def _is_small(request: Request) -> bool:
    plain = header(request.headers, "content-encoding") is None
    size = len(request.target) + len(request.body) + sum(len(value) for _, value in request.headers)
    return plain and size <= _LARGEST_KEPT


def _ms_since(start: float) -> float:
    return (time.monotonic() - start) * 1000
