"""Scoring rankings with ir_measures, query by query."""

import ast
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import ir_measures

from qd_middleware.util.errors import QdError

DEFAULT_MEASURES = ("nDCG@10", "RR@10", "P@10", "R@100", "AP@100")
_MEASURE = re.compile(r"(\w+)\s*(?:\((.*)\))?\s*(?:@(.+))?")
_PARAMETER = re.compile(r"(\w+)\s*=")

Scores = dict[str, dict[str, float]]
"""Scores by measure, then by topic."""


class Scorer:
    """Scores any number of runs against one set of judgments."""

    def __init__(
        self, qrels: Mapping[str, Mapping[str, int]], measures: Sequence[str] = ("nDCG@10",)
    ) -> None:
        # Ids are replaced by numbers, since some ir_measures providers refuse words or spaces.
        self._numbers = {topic: str(n) for n, topic in enumerate(qrels, 1) if qrels[topic]}
        self._codes: dict[str, str] = {}
        coded = {
            number: {self._code(document): grade for document, grade in qrels[topic].items()}
            for topic, number in self._numbers.items()
        }
        self._measures = {name: parse_measure(name) for name in measures}
        # Measures that share an evaluator leak their `gains` or `rel` into one another.
        self._evaluators = {
            name: ir_measures.evaluator([measure], coded)
            for name, measure in self._measures.items()
        }

    def score(self, rankings: Mapping[str, Iterable[str]]) -> Scores:
        """Score document ids in rank order. A judged topic with no hits, or absent, scores zero."""
        run = {
            self._numbers[topic]: {self._code(id): score for id, score in scores.items()}
            for topic, ranking in rankings.items()
            if topic in self._numbers and (scores := strictly_descending(ranking))
        }
        return {name: self._score(name, run) for name in self._measures}

    def aggregate(self, measure: str, values: Iterable[float]) -> float:
        """Aggregate a measure over queries: the mean, or the sum for a count such as NumRet."""
        aggregator = self._measures[measure].aggregator()
        for value in values:
            aggregator.add(value)
        return float(aggregator.result())

    def _score(self, name: str, run: dict[str, dict[str, float]]) -> dict[str, float]:
        try:
            metrics = self._evaluators[name].iter_calc(run) if run else ()
            values = {metric.query_id: float(metric.value) for metric in metrics}
        except (subprocess.CalledProcessError, ArithmeticError) as error:
            raise QdError(f"ir_measures cannot compute {name} here: {error}") from error
        return {topic: values.get(number, 0.0) for topic, number in self._numbers.items()}

    def _code(self, document: str) -> str:
        return self._codes.setdefault(document, str(len(self._codes)))


def strictly_descending(ranking: Iterable[str]) -> dict[str, float]:
    """Give each document a distinct score, since trec_eval reorders ties. Repeats are dropped."""
    documents = dict.fromkeys(ranking)
    return {document: float(len(documents) - rank) for rank, document in enumerate(documents)}


def read_measure(name: str) -> Any:
    """Parse a measure, or raise `ValueError`. ir_measures's own parser fails on Python 3.14."""
    if not (parts := _MEASURE.fullmatch(name.strip())):
        raise ValueError("expected a name, then perhaps parameters and a cutoff")
    if (kind := ir_measures.measures.registry.get(parts[1])) is None:
        raise ValueError(f"no measure is called {parts[1]}")
    try:
        parameters = ast.literal_eval("{" + _PARAMETER.sub(r'"\1":', parts[2] or "") + "}")
        cutoff = {kind.AT_PARAM: ast.literal_eval(parts[3].strip())} if parts[3] else {}
        return kind(**parameters | cutoff)
    except (SyntaxError, ValueError, TypeError) as error:
        raise ValueError("its parameters must be named, and be plain values") from error


def parse_measure(name: str) -> Any:
    try:
        measure = read_measure(name)
        if measure.params.get("cutoff", 1) < 1:
            raise ValueError("the cutoff must be 1 or more")
        ir_measures.evaluator([measure], {"1": {"1": 1}})
    except (ValueError, TypeError, AssertionError, KeyError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise QdError(
            f'Cannot use the measure "{name}" ({cause}). Write it as ir_measures does: nDCG@10, '
            "AP, RR@10, P(rel=2)@5."
        ) from error
    return measure


def depth_needed(measures: Iterable[str], uncut: int = 1000) -> int:
    """Return how many hits the measures read. One with no cutoff reads `uncut`."""
    return max(int(parse_measure(name).params.get("cutoff", uncut)) for name in measures)
