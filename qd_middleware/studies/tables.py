"""The studies' results as tables."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from qd_middleware.evaluation.significance import ALPHA
from qd_middleware.reporting.table import Table, figure
from qd_middleware.studies.classification import Classification
from qd_middleware.studies.correlation import Correlation
from qd_middleware.training.scorecard import Scorecard


def scorecard_table(title: str, scorecards: Mapping[str, Scorecard]) -> Table:
    header = ("Definition", "Queries", "Hardest", "TPR", "FDR", "FPR", "AUC")
    rows = [
        (
            name,
            str(sum(map(sum, card.confusion))),
            str(sum(card.confusion[0])),
            *map(percent, (card.true_positive_rate, card.false_discovery_rate)),
            percent(card.false_positive_rate),
            f"{card.auc:.2f}",
            *map(percent, (card.balanced_accuracy, card.accuracy, card.majority_accuracy)),
        )
        for name, card in scorecards.items()
    ]
    note = (
        "For the hardest class: TPR = TP/(TP+FN); FDR = FP/(TP+FP), "
        'the 2019 paper\'s "false positive rate"; FPR = FP/(FP+TN). Majority is the accuracy of '
        "always answering with the largest class."
    )
    return Table(title, (*header, "Balanced", "Accuracy", "Majority"), rows, note)


def confusion_table(title: str, scorecard: Scorecard) -> Table:
    rows = zip(scorecard.classes, scorecard.confusion, strict=True)
    cells = [(name, *map(str, counts)) for name, counts in rows]
    return Table(title, ("True \\ predicted", *scorecard.classes), cells)


def classification_tables(results: Sequence[Classification]) -> Iterator[Table]:
    for (measure, system), group in groupby(results, lambda each: (each.measure, each.system)):
        cards = {experiment_name(each): each.scorecard for each in group if each.scorecard}
        yield from (confusion_table(f"Confusion matrix, {name}", cards[name]) for name in cards)
        if cards:
            yield scorecard_table(f"Finding the hardest queries: {measure}, {system}", cards)


def correlation_tables(results: Sequence[Correlation], each_system: bool) -> Iterator[Table]:
    for measure, group in groupby(results, lambda each: each.measure):
        [(name, first), *others] = [
            (system, list(rows)) for system, rows in groupby(group, lambda each: each.system)
        ]
        title = f"mean of {len(others)} systems" if others else name
        yield _correlation_table(f"{measure}, {title}", first, [rows for _, rows in others])
        for system, rows in others if each_system else ():
            yield _correlation_table(f"{measure}, {system}", rows, [])


def experiment_name(result: Classification) -> str:
    return f"{result.experiment} {result.definition}" if result.experiment else result.definition


def percent(share: float | None) -> str:
    return figure(share, ".1%", "-")


def _correlation_table(
    title: str, rows: Sequence[Correlation], systems: Sequence[Sequence[Correlation]]
) -> Table:
    header = ["Feature", "Topics", "Coefficient", "p", "Holm p", ""]
    header += ["Lowest system", "Highest system", "Systems with p < 0.05"] if systems else []
    cells = [
        [
            row.feature,
            str(row.topics),
            figure(row.coefficient, "+.3f", "-"),
            *(figure(p, ".3f", "-") for p in (row.p_value, row.corrected_p_value)),
            "*" * sum(map(_is_significant, (row.p_value, row.corrected_p_value))),
            *(_range_over_systems([each[at] for each in systems]) if systems else ()),
        ]
        for at, row in enumerate(rows)
    ]
    note = "* p < 0.05. ** Still so after Holm's correction. A dash: the values never vary."
    return Table(f"Correlation with {title}", header, cells, note)


def _range_over_systems(systems: Sequence[Correlation]) -> list[str]:
    coefficients = [each.coefficient for each in systems if each.coefficient is not None]
    extremes = [figure(pick(coefficients, default=None), "+.3f", "-") for pick in (min, max)]
    return [*extremes, str(sum(_is_significant(each.p_value) for each in systems))]


def _is_significant(p_value: float | None) -> bool:
    return p_value is not None and p_value < ALPHA
