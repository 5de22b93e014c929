"""One search laid open: every predictor, the decision, and the hits before and after."""

import contextlib

import msgspec

from qd_middleware.dsl.hit_counts import hit_count
from qd_middleware.http.messages import Reply, Request
from qd_middleware.http.offline import checked
from qd_middleware.pipeline.narration import Page, narrate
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
    summary: str
    """A sentence or two on why the query is hard, and on what was done."""
    decision: Decision
    predictors: dict[str, float]
    """Every one that needs no parser, and those that the model used. NaN where undefined."""
    before: list[Hit]
    after: list[Hit]
    total_before: int | None
    total_after: int | None


async def explain(pipeline: Pipeline, request: Request, mode: str | None = None) -> Explanation:
    """A search that the cluster refuses is a `QdError`."""
    before, original = _read(await pipeline.transport.send(request))
    predictors: dict[str, float] = {}
    with contextlib.suppress(QdError):  # The decision gives the reason.
        predictors = await pipeline.predict(request, predictors_without_parser(pipeline))
    answer = await pipeline.answer(request, mode)
    decision, (after, rescued) = answer.decisions[0], _read(answer.reply)
    index, settings = decision.index or "", pipeline.settings
    table = settings.index.get(settings.entry_for(index) or "")
    observed = (mode or (table and table.mode)) == "observe"
    summary = narrate(decision, pipeline.profiles.of(index).model, original, rescued, observed)
    predictors |= decision.predictors
    return Explanation(summary, decision, predictors, before, after, original.total, rescued.total)


def predictors_without_parser(pipeline: Pipeline) -> list[str]:
    return [name for name, each in pipeline.predictors.items() if Need.PARSE not in each.needs]


def _read(reply: Reply) -> tuple[list[Hit], Page]:
    hits = [
        Hit(hit.get("_id", ""), hit.get("_score"), snippet(hit.get("_source", {})))
        for hit in checked(reply).get("hits", {}).get("hits", [])
    ]
    return hits, Page(hit_count(reply), [hit.id for hit in hits])
