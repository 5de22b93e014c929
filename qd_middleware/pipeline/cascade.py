"""From a text search to a plan: first pass, prediction, routing and rescue."""

import asyncio
import logging
import time
from collections.abc import Sequence

from qd_middleware.http.messages import Reply
from qd_middleware.pipeline.early_exit import screen, settle
from qd_middleware.predictors.catalogue import PREDICTORS, needs_of
from qd_middleware.predictors.evidence import Need
from qd_middleware.routing.case import Case
from qd_middleware.routing.decision_cache import Memory
from qd_middleware.routing.router import Router, keep_reading
from qd_middleware.strategies.registry import MODES
from qd_middleware.util.errors import GiveUp

_log = logging.getLogger(__name__)


async def decide(
    case: Case,
    mode: str,
    router: Router,
    memory: Memory,
    own: Reply | None,
    doubtful: Sequence[str] | None,
) -> None:
    """Fill in the case within its deadline, and fail open.

    `own` is the reply to the caller's own request, and `doubtful` is what `anticipate` found.
    """
    deadline, reason = case.searcher.deadline, None
    try:
        if own:
            case.gatherer.take(own)
        if mode == "auto" and doubtful is not None and settle(case, doubtful, memory):
            return
        async with asyncio.timeout(deadline and deadline - time.monotonic()):
            await _steps(case, mode, router, memory)
    except GiveUp as error:
        reason = str(error)
    except TimeoutError:
        reason = "deadline"
    except Exception:
        _log.exception("A rescue failed, so the original search answers.")
        reason = "error"
    finally:
        case.searcher.finish(late=reason == "deadline")
    if reason:
        case.give_up(reason)
        await keep_reading(case, memory)


async def _steps(case: Case, mode: str, router: Router, memory: Memory) -> None:
    """They may be cut short at any await."""
    search, settings = case.search, case.settings
    if mode == "observe":
        await predict(case)
        return

    names = settings.strategies if mode in MODES else tuple(mode.split(","))
    case.forced = mode not in MODES
    if mode == "auto" and settings.routes:
        await predict(case)
        rule = settings.routes.get(case.label or "", settings.routes.get("*"))
        names, case.forced = (names, False) if rule is None else (rule, True)
    selective = mode == "auto" and not case.forced
    if search.wants_senses:
        names = (*names, "disambiguation")

    if case.label is None and not search.unranked:
        await case.evidence(needs_of(*case.profile.model.heads["screen"]))
        screen(case)
        case.easy &= selective and not search.wants_senses

    await router.widen(case, names, memory)

    widened = case.search is not case.original
    if search.unranked:
        case.reason = search.unranked
    elif widened or not case.easy:
        if not widened:
            await predict(case, counting=False)
        if selective and case.label == "very_easy" and not (widened or search.wants_senses):
            return
        if obstacle := await case.obstacle():
            case.reason = obstacle
        else:
            await router.reorder(case, names, selective=selective)


async def predict(case: Case, counting: bool = True) -> None:
    """The full prediction. Without `counting`, a weighted sum does without word counts.

    They cost a search that grows with the index, and the router has no use for them.
    """
    model = case.profile.model
    names = model.predictors
    if not counting and model.classifier is None:
        names = [name for name in names if Need.STATISTICS not in PREDICTORS[name].needs]
    case.values |= await case.predict(names)
    await case.evidence(Need.TOP_SCORES)
    hardest = 1.0, model.classes[0]
    case.difficulty, case.label = model.assess(case.values) if len(case.ranking) else hardest
