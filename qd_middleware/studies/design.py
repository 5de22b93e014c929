"""The design of a study: its measures, features and experiments."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from qd_middleware.predictors import linguistic
from qd_middleware.predictors.catalogue import PAPER_2019
from qd_middleware.studies.observations import Observations
from qd_middleware.studies.per_topic import canonical_measure
from qd_middleware.training.definitions import Definition

MEASURES_2005 = ("R@1000", "AP", "P@10")
"""The 2005 paper's "average recall and precision", in the measures that trec_eval offers."""
MEASURE_2019 = "P@10"


class Experiment(NamedTuple):
    number: int | None
    """Its number in section IV.F of the 2019 paper, or None for a definition from the user."""
    definition: Definition


EXPERIMENTS = (
    Experiment(1, Definition(percentiles=(25, 50, 75))),
    *(Experiment(2, Definition(thresholds=(cut,))) for cut in (0, 0.1, 0.2)),
    *(
        Experiment(3, Definition(thresholds=cuts, gap=True))
        for cuts in ((0.1, 0.9), (0.2, 0.8), (0.3, 0.7))
    ),
    *(Experiment(4, Definition(percentiles=(25,), thresholds=(cut,))) for cut in (0, 0.1, 0.2)),
)


@dataclass(frozen=True)
class Design:
    """The user's choices. A field that is left empty takes the papers' choice."""

    paper: str | None = None
    measures: Sequence[str] = ()
    features: Sequence[str] = ()
    experiments: Sequence[int] = ()
    definitions: Sequence[Definition] = ()
    method: str = "pearson"
    each_system: bool = False
    leave_one_out: bool = True
    trees: int = 50
    seed: int = 0
    exact: bool = False
    """Whether a live index's predictors take their statistics from term vectors."""

    @property
    def correlates(self) -> bool:
        return self.paper == "2005" or not (self.paper or self.experiments or self.definitions)

    @property
    def classifies(self) -> bool:
        return self.paper != "2005"

    def scores_file(self, argument: str) -> tuple[Path, str | None]:
        """Parse `[MEASURE=]FILE`. The measure defaults to the study's, if that has exactly one."""
        name, _, path = argument.rpartition("=")
        if name and not Path(argument).exists():
            return Path(path), canonical_measure(name) or name
        return Path(argument), self.measures_to_compute()[0] if len(self.measures) == 1 else None

    def measures_to_compute(self) -> list[str]:
        papers = MEASURES_2005 if self.correlates else (MEASURE_2019,)
        return list(
            dict.fromkeys(canonical_measure(name) or name for name in self.measures or papers)
        )

    def predictors_to_compute(self) -> list[str]:
        """Return the predictors to compute on a live index."""
        names = self.features or (PAPER_2019 if self.classifies or self.exact else ())
        return [name for name in names if name not in linguistic.FEATURES]

    def experiments_to_run(self) -> list[Experiment]:
        custom = [Experiment(None, each) for each in self.definitions]
        numbers = self.experiments or (() if custom else (1, 2, 3, 4))
        return [each for each in EXPERIMENTS if each.number in numbers] + custom

    def correlation_inputs(self, observed: Observations) -> tuple[list[str], list[str]]:
        """The features and the measures."""
        features = [*(linguistic.FEATURES if observed.texts else ()), *observed.predictors]
        measures = self.measures_to_compute() if self.measures else list(observed.scores)
        return list(dict.fromkeys(self.features or features)), measures

    def classification_inputs(self, observed: Observations) -> tuple[list[str], list[str]]:
        """The features and the measures."""
        features = [*(linguistic.synonym_counts("") if observed.texts else ())]
        features += observed.predictors or (linguistic.FEATURES if observed.texts else ())
        default = [MEASURE_2019 if MEASURE_2019 in observed.scores else next(iter(observed.scores))]
        measures = self.measures_to_compute() if self.measures else default
        return list(dict.fromkeys(self.features or features)), measures
