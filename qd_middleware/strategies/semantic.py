"""`semantic`: fusion of the first pass with cached embeddings."""

from qd_middleware.predictors.evidence import Need
from qd_middleware.rerank.signals import cold_signals, combine, semantic_signals
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import Stage


class Semantic:
    name = "semantic"
    stage = Stage.MEANING

    async def propose(self, case: Case) -> Proposal | None:
        evidence = await case.evidence(Need.POOL | Need.EMBEDDINGS)
        embeddings, weights = evidence.embeddings, case.model.ranking[self.name]
        if embeddings is None or len(evidence.scores) < 2:
            return None
        embedded = f"{embeddings.known.sum()} of the top {len(evidence.scores)}"
        note = f"Fused the scores with embeddings of {embedded}."
        if not embeddings.warm:
            lead = combine(cold_signals(evidence, embeddings), weights)
            return Proposal(note, ranking=case.ranking + lead)
        signals = semantic_signals(evidence, embeddings, case.ranking)
        return Proposal(note, ranking=combine(signals, weights), signals=signals)
