"""What an evaluation found, as plain data."""

from typing import TYPE_CHECKING

import msgspec

from qd_middleware.evaluation.significance import Interval

if TYPE_CHECKING:
    from pandas import DataFrame

EPSILON = 1e-9  # A smaller difference between scores is a rounding error.


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """How one system answered one query."""

    scores: dict[str, float] = {}
    hits: int = 0
    """How many hits came back, up to the depth of the evaluation."""
    difficulty: float | None = None
    label: str | None = msgspec.field(default=None, name="class")
    route: tuple[str, ...] = ()
    reason: str | None = None
    query: str | None = None
    """The text that was searched for, when the search was widened."""
    notes: dict[str, str] = {}
    latency_ms: float | None = None
    searches: int | None = None


class QueryResult(msgspec.Struct, frozen=True):
    id: str
    text: str
    systems: dict[str, Outcome]


class Comparison(msgspec.Struct, frozen=True):
    """A system against the baseline, on one measure."""

    system: str
    measure: str
    difference: float
    """The system's score less the baseline's, averaged over queries."""
    relative: float | None
    interval: Interval | None
    """The 95% confidence interval of this difference alone."""
    interval_corrected: Interval | None
    """The interval that holds at 95% for all of the report's differences at once (Bonferroni)."""
    p_value: float
    """The p-value of a two-sided paired t-test."""
    p_corrected: float
    """The p-value after Holm's correction for all of the report's comparisons."""
    improved: int
    degraded: int
    harmed: int
    """How many queries lost more than 0.1."""


class Behaviour(msgspec.Struct, frozen=True):
    """What a system did, apart from its scores."""

    rescued: float
    """The share of queries that were rescued."""
    zero_hits: int
    unjudged: float | None
    """The share of the top ten results that have no judgment."""
    latency_median_ms: float | None
    latency_p95_ms: float | None
    searches: float | None
    """The mean number of searches that the cluster ran for one query."""
    reasons: dict[str, int]
    """Why the pipeline abstained or fell back."""


class Group(msgspec.Struct, frozen=True):
    """The results of the queries in one class or strategy, on the first measure."""

    system: str
    name: str
    queries: int
    rescued: int
    baseline: float
    score: float
    improved: int
    degraded: int


class Routing(msgspec.Struct, frozen=True):
    """The first measure under one rule for choosing which queries to rescue."""

    rescued: float
    score: float


class Report(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 1
    collection: str
    index: str
    queries: int
    measures: list[str]
    """The first measure is the one that breakdowns, plots and the regression gate use."""
    systems: dict[str, dict[str, float]]
    """Each system's result, by measure."""
    intervals: dict[str, dict[str, Interval | None]]
    """The 95% confidence interval of each system's mean, by measure."""
    comparisons: list[Comparison]
    behaviour: dict[str, Behaviour]
    by_class: list[Group]
    by_strategy: list[Group]
    routing: dict[str, Routing]
    """The results of never, random, routed, always and oracle. Empty if references were off."""
    prediction_tau: float | None
    """Kendall's tau between predicted difficulty and the baseline's score, with the sign reversed.
    """
    notices: list[str]
    per_query: list[QueryResult]
    runs: dict[str, dict[str, list[str]]]
    """Document ids in rank order, by system and topic."""
    qrels: dict[str, dict[str, int]]
    snippets: dict[str, str]
    """The start of each document in a top ten, if they were asked for."""

    def summary(self) -> dict[str, object]:
        """Return the report without runs, qrels and snippets, as `qd eval --json` prints it."""
        bulky = ("runs", "qrels", "snippets")
        return {k: v for k, v in msgspec.structs.asdict(self).items() if k not in bulky}

    def to_frame(self, per_query: bool = False) -> "DataFrame":
        """A column for each measure, and a row for each system, or for each query and system."""
        from pandas import DataFrame

        if not per_query:
            return DataFrame([{"system": name, **scores} for name, scores in self.systems.items()])
        return DataFrame(
            {"qid": query.id, "query": query.text, "system": name, **outcome.scores}
            | {"difficulty": outcome.difficulty, "class": outcome.label}
            | {"route": ",".join(outcome.route) or "pass"}
            for query in self.per_query
            for name, outcome in query.systems.items()
        )

    def comparison(self, system: str, measure: str) -> Comparison:
        return next(c for c in self.comparisons if (c.system, c.measure) == (system, measure))

    def regressions(self, tolerance: float = 0.0) -> list[Comparison]:
        """The systems that fall below the baseline, on the first measure, by more than this."""
        first = (each for each in self.comparisons if each.measure == self.measures[0])
        return [each for each in first if each.difference < -tolerance - EPSILON]
