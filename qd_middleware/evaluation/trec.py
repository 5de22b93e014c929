"""Writing runs and qrels so that trec_eval scores them as the report did."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from qd_middleware.datasets.qrels import Qrels
from qd_middleware.datasets.runs import Run
from qd_middleware.evaluation.measures import strictly_descending

# A topic with no hits gets this placeholder, or trec_eval would leave it out of the mean.
_NO_HITS = "NO-HITS"
_BREAKS_A_LINE = re.compile(r"\s|^#")


def format_run(run: Mapping[str, Sequence[str]], name: str) -> str:
    return "".join(
        f"{_token(topic)} Q0 {_token(id)} {rank} {score:.0f} {name}\n"
        for topic, ids in run.items()
        for rank, (id, score) in enumerate(strictly_descending(ids or [_NO_HITS]).items(), 1)
    )


def format_qrels(qrels: Qrels) -> str:
    return "".join(
        f"{_token(topic)} 0 {_token(id)} {grade}\n"
        for topic, grades in qrels.items()
        for id, grade in grades.items()
    )


def with_judged_ids(run: Run, qrels: Qrels) -> dict[str, list[str]]:
    """Return a run's rankings with the ids of the judgments, undoing `format_run`'s escapes."""
    judged = {*qrels, *(id for grades in qrels.values() for id in grades)}
    original = {_token(id): id for id in judged} | {id: id for id in judged}
    return {
        original.get(topic, topic): [original.get(id, id) for id in ids if id != _NO_HITS]
        for topic, ids in run.items()
    }


def _token(id: str) -> str:
    return _BREAKS_A_LINE.sub(lambda found: quote(found[0]), id)
