"""`expansion`: relevance-model feedback, anchored to the original query."""

from qd_middleware.predictors.evidence import Evidence, Floats, Need
from qd_middleware.predictors.feedback import heaviest
from qd_middleware.rerank.signals import Signals, combine, relative, seeds, terse, word_signals
from qd_middleware.routing.case import Case
from qd_middleware.routing.strategy import Proposal, Stage
from qd_middleware.text.terms import Terms

_FEEDBACK_TERMS = 30


class Expansion:
    """Scores the pool by the words of its best documents. The query's own score stays in."""

    name = "expansion"
    stage = Stage.WORDS

    async def propose(self, case: Case) -> Proposal | None:
        evidence = await case.evidence(Need.POOL)
        terms = evidence.terms
        if len(evidence.scores) < 2 or (terse(terms) and not case.forced):
            return None
        found, columns = signals(evidence, case.ranking)
        added = terms.spell([c for c in columns if c not in terms.query_columns][:8])
        ranking = combine(found, case.profile.model.ranking[self.name])
        return Proposal(f"Added terms: {', '.join(added) or 'none'}.", ranking=ranking)


def signals(evidence: Evidence, ranking: Floats) -> tuple[Signals, list[int]]:
    """Also the columns of the feedback terms, best first."""
    terms, trust = evidence.terms, seeds(ranking)
    found = word_signals(terms, ranking, trust)
    columns, weights = _feedback_terms(terms, trust)
    return found | {"feedback": 2 * relative(terms.saturated(columns) @ weights)}, columns


def _feedback_terms(terms: Terms, trust: Floats) -> tuple[list[int], Floats]:
    """The columns and weights of the relevance model's most telling terms.

    Against drift, a word outside the query must occur in two of the examples.
    """
    weights = terms.language_model(trust) * terms.rarity
    shared = terms.holders(trust > 0) > 1
    shared[terms.query_columns] = True
    weights *= shared
    columns = heaviest(weights, _FEEDBACK_TERMS)
    return columns, weights[columns]
