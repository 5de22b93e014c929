"""Carrying out a study."""

import msgspec

from qd_middleware.studies.classification import Classification, classify
from qd_middleware.studies.correlation import Correlation, correlate
from qd_middleware.studies.design import Design
from qd_middleware.studies.observations import Observations
from qd_middleware.util.errors import QdError


class Report(msgspec.Struct):
    correlations: list[Correlation] = []
    classifications: list[Classification] = []
    forest_features: list[str] = []
    notices: list[str] = []


def run_study(design: Design, observed: Observations) -> Report:
    report = Report()
    if design.correlates:
        report.correlations = correlate(
            observed, *design.correlation_inputs(observed), design.method
        )
    if design.classifies:
        report.forest_features, measures = design.classification_inputs(observed)
        report.classifications = classify(observed, report.forest_features, measures, design)
    skipped = [
        f"{each.definition} on {each.measure} of {each.system} was skipped. {each.skipped}"
        for each in report.classifications
        if each.skipped
    ]
    if not report.correlations and len(skipped) == len(report.classifications):
        raise QdError(skipped[0])
    report.notices = list(dict.fromkeys(observed.notices + skipped))
    return report
