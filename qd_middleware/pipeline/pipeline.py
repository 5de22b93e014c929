"""The one pipeline that the proxy, the commands and the Python API all run."""

import dataclasses
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from qd_middleware.cluster.layout import survey
from qd_middleware.config.settings import IndexSettings
from qd_middleware.dsl import msearch
from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.dsl.target import parse_target
from qd_middleware.http.messages import Reply, Request, Transport
from qd_middleware.http.offline import credentials
from qd_middleware.pipeline.cascade import Cascade
from qd_middleware.pipeline.reading import Reader
from qd_middleware.routing.case import Case
from qd_middleware.routing.decision import Answer, Decision
from qd_middleware.routing.evidence_loader import EvidenceLoader
from qd_middleware.routing.router import Router
from qd_middleware.routing.strategy import MODES
from qd_middleware.util.errors import QdError


class Pipeline:
    """Open one with `open_pipeline`."""

    def __init__(self, reader: Reader, transport: Transport, notices: list[str]) -> None:
        self.settings = reader.settings
        self.profiles = reader.profiles
        self.vectors = reader.vectors
        self.predictors = reader.plugins.predictors
        self.router = Router(reader.plugins.strategies)
        self.transport = transport
        self.notices = notices
        """What an operator should know, such as that the embedder is missing."""
        self._reader = reader
        self._cascade = Cascade(reader, self.router, reader.cluster)

    async def answer(self, request: Request, mode: str | None = None) -> Answer:
        """The reply to the request, or to its rescue. Raises only `ClusterUnreachable`."""
        return await self._cascade.answer(request, mode)

    async def shadow(self, request: Request, reply: Reply) -> Sequence[Decision]:
        """What `answer` would decide about a request that has already been answered."""
        items = msearch.split(request)
        decisions = []
        for item in items or [request]:
            verdict = await self._cascade.judge(item, None, None if items else reply)
            await verdict.keep()
            decisions.append(verdict.decision)
        return decisions

    async def case(self, request: Request, *, trusting: bool = False) -> Case:
        """A fresh case with no deadline, for the offline commands.

        A `trusting` one uses the embedder even where calibration found that it does not suit.
        """
        target = parse_target(request.method, request.target)
        settings = self._settings_of(target.index if target else "")
        try:
            case = await self._reader.case(request, settings, "auto", live=False)
        except Unreadable as error:
            problem = f"This request is not a text search that qd reads: {error.reason}."
            raise QdError(problem) from None
        if not trusting:
            return case
        profile = dataclasses.replace(case.loader.sources.profile, embedder_suits=True)
        sources = replace(case.loader.sources, profile=profile)
        return replace(case, loader=EvidenceLoader(case.search, sources))

    async def predict(self, request: Request, names: Collection[str]) -> dict[str, float]:
        return await (await self.case(request)).loader.predict(names)

    async def fields(self, index: str) -> tuple[str, ...]:
        """The index's text fields. Its layout is saved, so that the proxy reads the same ones."""
        layout = await survey(self.transport, index, self._settings_of(index), credentials())
        self.profiles.save(index, layout)
        return layout.fields

    def forget_counts(self) -> None:
        """Drop the cached document frequencies, so that the next search pays for its own."""
        self._reader.cluster.counts.clear()

    def check_mode(self, mode: str) -> None:
        if not self._reader.knows(mode):
            choices = ", ".join([*MODES, *self.router.strategies])
            raise QdError(f'The mode "{mode}" is unknown. Choose from {choices}.')

    def _settings_of(self, index: str) -> IndexSettings:
        return self.settings.index.get(self.settings.entry_for(index) or "", IndexSettings())
