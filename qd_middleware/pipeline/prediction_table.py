"""A table of queries by predictors, for `qd predict` and the Python API."""

import math
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches

from qd_middleware.http.messages import Request
from qd_middleware.http.offline import checked
from qd_middleware.pipeline.explanation import predictors_without_parser
from qd_middleware.pipeline.pipeline import Pipeline
from qd_middleware.util.concurrency import AT_ONCE, mapped
from qd_middleware.util.errors import QdError

COLUMNS = ("qid", "query", "difficulty", "class", "reason")
"""The columns before the predictors."""


def chosen_predictors(pipeline: Pipeline, names: Sequence[str]) -> list[str]:
    """By default, every predictor that needs no parser."""
    for name in names:
        if name not in pipeline.predictors:
            close = get_close_matches(name, pipeline.predictors, cutoff=0.5) or pipeline.predictors
            raise QdError(f'The predictor "{name}" is unknown. Choose from {", ".join(close)}.')
    return list(dict.fromkeys(names)) or predictors_without_parser(pipeline)


async def prediction_table(
    pipeline: Pipeline,
    texts: Mapping[str, str],
    requests: Mapping[str, Request],
    names: Sequence[str],
    concurrency: int = AT_ONCE,
    advance: Callable[[int], object] = lambda count: None,
) -> list[dict[str, object]]:
    """A row for each query. One that the pipeline does not read has a reason, and no values."""

    async def row(id: str) -> dict[str, object]:
        try:
            answer = await pipeline.answer(requests[id], "observe")
            checked(answer.reply)
            decision = answer.decisions[0]
            values = await pipeline.predict(requests[id], names) if decision.text else {}
        except QdError as error:
            raise QdError(f'Query "{id}": {error}') from error
        advance(1)
        cells = (id, texts[id], decision.difficulty, decision.label, decision.reason)
        known = {name: value for name, value in values.items() if math.isfinite(value)}
        return dict(zip(COLUMNS, cells, strict=True)) | {name: known.get(name) for name in names}

    return await mapped(row, texts, concurrency)
