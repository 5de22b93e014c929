"""Choosing what each paper's experiments run on, where the user has not said."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from qd_middleware.predictors import linguistic
from qd_middleware.predictors.catalogue import PAPER_2019
from qd_middleware.studies import classification, correlation
from qd_middleware.studies.classification import EXPERIMENTS, Experiment
from qd_middleware.studies.observations import Observations
from qd_middleware.studies.per_topic import canonical_measure
from qd_middleware.training.definitions import Definition


@dataclass(frozen=True)
class Design:
    """What the user asked for. Whatever is empty follows the papers."""

    paper: str | None = None
    measures: Sequence[str] = ()
    features: Sequence[str] = ()
    experiments: Sequence[int] = ()
    definitions: Sequence[Definition] = ()
    method: str = "pearson"
    each_system: bool = False
    leave_one_out: bool = True
    trees: int = classification.TREES
    seed: int = 0

    @property
    def correlates(self) -> bool:
        return self.paper == "2005" or not (self.paper or self.experiments or self.definitions)

    @property
    def classifies(self) -> bool:
        return self.paper != "2005"

    def scores_file(self, argument: str) -> tuple[Path, str | None]:
        """Read `[MEASURE=]FILE`. With no measure, it is the study's own, if there is only one."""
        name, _, path = argument.rpartition("=")
        if name and not Path(argument).exists():
            return Path(path), canonical_measure(name) or name
        return Path(argument), self.measures_to_compute()[0] if len(self.measures) == 1 else None

    def measures_to_compute(self) -> list[str]:
        papers = correlation.MEASURES if self.correlates else (classification.MEASURE,)
        return list(
            dict.fromkeys(canonical_measure(name) or name for name in self.measures or papers)
        )

    def predictors_to_compute(self) -> list[str]:
        """On a live index."""
        names = self.features or (PAPER_2019 if self.classifies else ())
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
        available = classification.MEASURE in observed.scores
        default = [classification.MEASURE if available else next(iter(observed.scores))]
        measures = self.measures_to_compute() if self.measures else default
        return list(dict.fromkeys(self.features or features)), measures
