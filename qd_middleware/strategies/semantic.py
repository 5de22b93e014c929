"""`semantic`: fusion of the first pass with embeddings, from the snapshot or the cache."""

from qd_middleware.predictors.evidence import Need
from qd_middleware.rerank.shortlist_signals import shortlist_signals
from qd_middleware.rerank.signals import cold_signals, combine, semantic_signals
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import SnapshotUse, Stage


class Semantic:
    name = "semantic"
    stage = Stage.MEANING
    uses_feedback = True
    with_snapshot = SnapshotUse.RANKS

    async def propose(self, case: Case) -> Proposal | None:
        if case.shortlist:
            signals = shortlist_signals(case.shortlist, case.language)
            ranking = combine(signals, case.ranking_model.ranking[self.name])
            others = " and their nearest documents" if case.shortlist.neighbours else ""
            note = f"Ranked the top {len(case.shortlist.hits.scores)} hits{others} by the snapshot."
            return Proposal(note, ranking=ranking, signals=signals)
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
