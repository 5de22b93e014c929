"""`reformulation`: weight a long query's key words and phrases, and drop its filler."""

from qd_middleware.predictors.evidence import Evidence, Need
from qd_middleware.rerank.signals import Signals, combine, key_words, proximity, relative
from qd_middleware.routing.case import Case
from qd_middleware.routing.strategy import Proposal, Stage

_LONG = 3


class Reformulation:
    """Only the order changes: filler still matches, but no longer decides the ranking."""

    name = "reformulation"
    stage = Stage.WORDS

    async def propose(self, case: Case) -> Proposal | None:
        if len((await case.evidence(Need.TEXT)).words) < (2 if case.forced else _LONG):
            return None
        evidence = await case.evidence(Need.POOL | Need.MEANING)
        # With a warm cache, `semantic` weighs the key words itself, and this would add nothing.
        warm = (
            evidence.meaning and evidence.meaning.whole and "semantic" in case.settings.strategies
        )
        if not evidence.importance or (warm and not case.forced):
            return None
        ranking = combine(signals(evidence), case.profile.model.ranking[self.name])
        ranked = sorted(evidence.importance, key=evidence.importance.__getitem__, reverse=True)
        half = (len(ranked) + 1) // 2
        key, filler = ", ".join(ranked[:half][:6]), ", ".join(ranked[half:][-6:])
        return Proposal(f"Key words: {key}. Played down: {filler or 'none'}.", ranking=ranking)


def signals(evidence: Evidence) -> Signals:
    return {
        "score": 4 * relative(evidence.scores),
        "key_words": key_words(evidence),
        "proximity": proximity(evidence.terms),
    }
