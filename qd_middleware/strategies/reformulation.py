"""`reformulation`: weight a long query's key words and phrases, and play down its filler."""

from qd_middleware.predictors.evidence import Need
from qd_middleware.rerank.signals import combine, reformulation_signals
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import SnapshotUse, Stage
from qd_middleware.strategies.semantic import Semantic
from qd_middleware.text.words import words

_FEWEST_WORDS = 3
_WORDS_NOTED = 6


class Reformulation:
    """Only the order changes: filler still matches, but no longer decides the ranking."""

    name = "reformulation"
    stage = Stage.WORDS
    uses_feedback = True
    with_snapshot = SnapshotUse.STANDS_ASIDE

    async def propose(self, case: Case) -> Proposal | None:
        if len((await case.evidence(Need.TEXT)).words) < (2 if case.forced else _FEWEST_WORDS):
            return None
        evidence = await case.evidence(Need.POOL | Need.EMBEDDINGS)
        # With warm vectors, `semantic` weighs the key words itself, and this would add nothing.
        warm = evidence.embeddings and evidence.embeddings.warm and Semantic.name in case.strategies
        if not evidence.importance or (warm and not case.forced):
            return None
        signals = reformulation_signals(evidence)
        shown = words(case.search.shown_text)
        ranked = sorted(
            evidence.importance.keys() & shown, key=evidence.importance.__getitem__, reverse=True
        )
        half = (len(ranked) + 1) // 2
        key, filler = (
            ", ".join(ranked[:half][:_WORDS_NOTED]),
            ", ".join(ranked[half:][-_WORDS_NOTED:]),
        )
        return Proposal(
            f"Key words: {key}. Played down: {filler or 'none'}.",
            ranking=combine(signals, case.model.ranking[self.name]),
            signals=signals,
        )
