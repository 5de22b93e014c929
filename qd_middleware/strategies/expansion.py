"""`expansion`: relevance-model feedback, anchored to the original query."""

from qd_middleware.predictors.evidence import Need
from qd_middleware.rerank.signals import are_titles, combine, expansion_signals
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import SnapshotUse, Stage

_TERMS_NOTED = 8


class Expansion:
    """Scores the pool by the words of its best documents. The query's own score stays in."""

    name = "expansion"
    stage = Stage.WORDS
    uses_feedback = True
    with_snapshot = SnapshotUse.STANDS_ASIDE

    async def propose(self, case: Case) -> Proposal | None:
        evidence = await case.evidence(Need.POOL)
        terms = evidence.terms
        if len(evidence.scores) < 2 or (are_titles(terms) and not case.forced):
            return None
        signals, columns = expansion_signals(evidence, case.ranking)
        added = terms.spell([c for c in columns if c not in terms.query_columns][:_TERMS_NOTED])
        ranking = combine(signals, case.model.ranking[self.name])
        return Proposal(
            f"Added terms: {', '.join(added) or 'none'}.", ranking=ranking, signals=signals
        )
