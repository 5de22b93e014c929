"""`expansion`: relevance-model feedback, anchored to the original query."""

from qd_middleware.predictors.evidence import Evidence, Floats, Need
from qd_middleware.routing.case import Case
from qd_middleware.routing.signals import (
    Signals,
    combine,
    feedback_terms,
    seeds,
    terse,
    word_signals,
)
from qd_middleware.routing.strategy import Proposal, Stage


class Expansion:
    """Scores the pool by the words of its best documents. The query's own score stays in."""

    name = "expansion"
    stage = Stage.WORDS

    async def propose(self, case: Case) -> Proposal | None:
        evidence = await case.evidence(Need.POOL)
        terms = evidence.terms
        if len(evidence.scores) < 2 or terse(terms):
            return None
        columns, _ = feedback_terms(terms, seeds(case.ranking))
        added = terms.spell([c for c in columns if c not in terms.query_columns][:8])
        ranking = combine(signals(evidence, case.ranking), case.profile.model.ranking[self.name])
        return Proposal(f"Added terms: {', '.join(added) or 'none'}.", ranking=ranking)


def signals(evidence: Evidence, ranking: Floats) -> Signals:
    return word_signals(evidence.terms, ranking, seeds(ranking))
