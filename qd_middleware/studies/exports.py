"""A study's values, topic by topic, and its page of plots."""

import math
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from markupsafe import Markup

from qd_middleware.reporting import page, plots
from qd_middleware.reporting.spreadsheet import write_csv
from qd_middleware.reporting.table import figure
from qd_middleware.studies.classification import Classification
from qd_middleware.studies.correlation import Correlation
from qd_middleware.studies.observations import Observations
from qd_middleware.studies.per_topic import ByTopic
from qd_middleware.studies.report import Report
from qd_middleware.studies.tables import (
    classification_tables,
    correlation_tables,
    experiment_name,
)

_SCATTERS = 6  # How many features of each measure are plotted, the most correlated first.


def write_values(path: Path, report: Report, observed: Observations, each_system: bool) -> None:
    """Write a row for each topic, with the features and the scores that the study used."""
    columns = _features(report, observed)
    results: list[Correlation | Classification] = [*report.correlations, *report.classifications]
    for measure in dict.fromkeys(each.measure for each in results):
        [first, *others] = observed.effectiveness(measure, each_system).items()
        columns[measure] = first[1]
        columns |= {f"{measure} {system}": scores for system, scores in others}
    scored = (t for systems in observed.scores.values() for each in systems.values() for t in each)
    rows = (
        [topic, observed.texts.get(topic), *(_known(each, topic) for each in columns.values())]
        for topic in dict.fromkeys(scored)
    )
    write_csv(path, ["qid", "query", *columns], rows)


def html(report: Report, observed: Observations, each_system: bool) -> bytes:
    features = _features(report, observed)
    blocks = [page.notices(report.notices)]
    for measure, group in groupby(report.correlations, lambda each: each.measure):
        system, scores = next(iter(observed.effectiveness(measure, False).items()))
        found = list(group)
        ranked = sorted(
            (each for each in found if each.system == system and each.coefficient is not None),
            key=lambda each: -abs(each.coefficient or 0),
        )
        scatters = [_scatter(each, features, scores, observed) for each in ranked[:_SCATTERS]]
        blocks += [
            page.columns(*scatters),
            *map(page.table, correlation_tables(found, each_system)),
        ]
    for (measure, system), some in groupby(report.classifications, lambda c: (c.measure, c.system)):
        results = list(some)
        *matrices, summary = [*map(page.table, classification_tables(results))] or [Markup()]
        scores = observed.effectiveness(measure, True)[system]
        plotted = page.columns(_histogram(measure, scores), _operating_points(results))
        blocks += [plotted, summary, page.columns(*matrices)]
    return page.page("Study", ", ".join(observed.scores), *blocks).html


def _features(report: Report, observed: Observations) -> dict[str, ByTopic]:
    names = [*(each.feature for each in report.correlations), *report.forest_features]
    return observed.features(list(dict.fromkeys(names)))


def _known(values: ByTopic, topic: str) -> float | None:
    return values[topic] if math.isfinite(values.get(topic, math.nan)) else None


def _scatter(
    result: Correlation, features: dict[str, ByTopic], scores: ByTopic, observed: Observations
) -> Markup:
    marks = [
        plots.Mark(value, score, f"{topic} {observed.texts.get(topic, '')}")
        for topic, score in scores.items()
        if (value := _known(features[result.feature], topic)) is not None
    ]
    return page.panel(
        f"{result.measure} by {result.feature}",
        plots.scatter(marks, result.feature, result.measure, x_covers=()),
        f"Coefficient {figure(result.coefficient, '+.3f')} over {result.topics} topics.",
    )


def _histogram(measure: str, scores: ByTopic) -> Markup:
    width = max(1, *scores.values()) / 10
    tenths = [min(int(score / width + 1e-9), 9) for score in scores.values()]
    marks = [plots.Mark(n * width, tenths.count(n), f"{tenths.count(n)} topics") for n in range(10)]
    return page.panel(f"Topics by {measure}", plots.bars(marks, measure, "Topics", width))


def _operating_points(results: Sequence[Classification]) -> Markup:
    marks = [
        plots.Mark(card.false_positive_rate, card.true_positive_rate, experiment_name(each))
        for each in results
        if (card := each.scorecard)
        and card.false_positive_rate is not None
        and card.true_positive_rate is not None
    ]
    return page.panel(
        "Finding the hardest queries",
        plots.scatter(marks, "False positive rate", "True positive rate"),
        "A dot for each experiment. Point at one for its name.",
    )
