"""One search laid open: every predictor, the decision, and the hits before and after."""

import contextlib

import msgspec
from msgspec.structs import replace

from qd_middleware.http.messages import Reply, Request
from qd_middleware.http.offline import checked
from qd_middleware.pipeline.pipeline import Pipeline
from qd_middleware.predictors.evidence import Need
from qd_middleware.routing.decision import Decision
from qd_middleware.text.snippets import snippet
from qd_middleware.util.errors import QdError


class Hit(msgspec.Struct, frozen=True):
    id: str
    score: float | None
    snippet: str


class Explanation(msgspec.Struct, frozen=True):
    decision: Decision
    predictors: dict[str, float]
    """Every one that needs no parser, and those that the model used. NaN where undefined."""
    before: list[Hit]
    after: list[Hit]


async def explain(pipeline: Pipeline, request: Request, mode: str | None = None) -> Explanation:
    """A search that the cluster refuses is a `QdError`."""
    before = _hits(await pipeline.transport.send(request))
    predictors: dict[str, float] = {}
    with contextlib.suppress(QdError):  # The decision gives the reason.
        names = [name for name, each in pipeline.predictors.items() if Need.PARSE not in each.needs]
        predictors = await pipeline.predict(request, names)
    answer = await pipeline.answer(request, mode)
    decision = answer.decisions[0]
    if not decision.route and not decision.reason and not decision.notes and mode != "observe":
        decision = replace(decision, notes={"router": "No strategy promised enough."})
    return Explanation(decision, predictors | decision.predictors, before, _hits(answer.reply))


def _hits(reply: Reply) -> list[Hit]:
    hits = checked(reply).get("hits", {}).get("hits", [])
    return [
        Hit(hit.get("_id", ""), hit.get("_score"), snippet(hit.get("_source", {}))) for hit in hits
    ]
