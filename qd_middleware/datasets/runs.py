"""TREC run files."""

from pathlib import Path

from qd_middleware.datasets.delimited import parse_number
from qd_middleware.util.errors import QdError
from qd_middleware.util.text_files import read_lines

Run = dict[str, dict[str, float]]


def read_run(path: Path) -> Run:
    """Each topic's scores by document, best first. A repeated document keeps its best score."""
    run: Run = {}
    for number, line in read_lines(path):
        fields = line.split()
        if not fields or fields[0].startswith("#"):
            continue
        if len(fields) < 5:
            raise QdError(
                f'{path}:{number}: expected "topic Q0 document rank score tag", found '
                f"{len(fields)} fields."
            )
        score = parse_number(fields[4], f"{path}:{number}")
        scores = run.setdefault(fields[0], {})
        scores[fields[2]] = max(score, scores.get(fields[2], score))
    if not run:
        raise QdError(f"{path}: the run is empty.")
    # trec_eval ignores the rank column, and breaks ties by descending id.
    return {
        topic: dict(sorted(scores.items(), key=lambda item: (item[1], item[0]), reverse=True))
        for topic, scores in run.items()
    }
