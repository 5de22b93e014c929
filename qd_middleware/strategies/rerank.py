"""`rerank`: a cross-encoder's opinion of the hits, for the least confident queries."""

import asyncio

import numpy as np

from qd_middleware.config.escalation import EscalationSettings
from qd_middleware.config.settings import Settings
from qd_middleware.embedding.rerankers import CrossEncoder, Reranker, RerankService
from qd_middleware.rerank.excerpts import excerpts
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import Stage


class Rerank:
    name = "rerank"
    stage = Stage.ESCALATION

    def __init__(self) -> None:
        self._rerankers: dict[tuple[str | None, str | None], Reranker] = {}

    async def open(self, settings: Settings) -> None:
        for endpoint, model in {_choice(table.escalation) for table in settings.index.values()}:
            if endpoint:
                self._rerankers[endpoint, model] = RerankService(endpoint, model)
            elif model:
                self._rerankers[endpoint, model] = await asyncio.to_thread(CrossEncoder, model)

    async def close(self) -> None:
        for reranker in self._rerankers.values():
            await reranker.close()

    def is_set_up(self, case: Case) -> bool:
        return _choice(case.settings.escalation) in self._rerankers

    async def propose(self, case: Case) -> Proposal | None:
        texts = [document.text for document in (await case.pool()).documents]
        if len(texts) < 2:
            return None
        reranker = self._rerankers[_choice(case.settings.escalation)]
        text = case.search.plain_text
        scores = await reranker.scores(text, excerpts(text, texts, case.language))
        return Proposal(
            f"Blended in a reranker's order of the top {len(texts)}.", ranking=np.array(scores)
        )


def _choice(settings: EscalationSettings) -> tuple[str | None, str | None]:
    return settings.endpoint, settings.reranker
