"""The cascade's first stage: the top ten scores settle the clearly easy searches."""

from collections.abc import Sequence
from contextlib import suppress

from qd_middleware.dsl.plan import UNCHANGED
from qd_middleware.predictors.catalogue import needs_of
from qd_middleware.routing.case import Case
from qd_middleware.routing.decision_cache import Memory
from qd_middleware.routing.router import Router, settled_share
from qd_middleware.strategies import spelling
from qd_middleware.strategies.registry import widens_by_plugin


def screen(case: Case) -> None:
    """Its predictors' evidence must have been gathered."""
    model = case.profile.model
    case.values = case.gatherer.compute(model.heads["screen"])
    case.difficulty = model.score("screen", case.values) if len(case.ranking) else 1.0
    case.label = model.label(case.difficulty)
    case.easy = case.difficulty < settled_share(case.settings.effort)


async def anticipate(case: Case, router: Router, memory: Memory) -> Sequence[str] | None:
    """Do what needs no reply, while the cluster is busy with the caller's own request.

    Returns the words that the reply must show for `settle` to answer, or None if it cannot.
    """
    search, settings = case.search, case.settings
    with suppress(Exception):  # It would come up again in the steps, which fail open.
        case.gatherer.anticipate()
        special = settings.routes or search.wants_senses or await memory.reading()
        if not (special or widens_by_plugin(router.strategies, settings.strategies)):
            return spelling.uncommon_words(case)
    return None


def settle(case: Case, doubtful: Sequence[str], memory: Memory) -> bool:
    """True if the search is easy and has nothing to widen, so that no other step need run."""
    if not case.gatherer.has(needs_of(*case.profile.model.heads["screen"])):
        return False
    screen(case)
    enough = len(case.ranking) >= case.settings.few_hits
    if settled := case.easy and enough and all(map(case.gatherer.shown, doubtful)):
        memory.note_reading(UNCHANGED, {})
    return settled
