"""What a study works on: features and effectiveness, topic by topic."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from statistics import fmean

from qd_middleware.datasets.collection import quote_ids, without_leading_zeros
from qd_middleware.datasets.qrels import Qrels
from qd_middleware.datasets.runs import read_run
from qd_middleware.evaluation.measures import Scorer
from qd_middleware.evaluation.trec import with_judged_ids
from qd_middleware.predictors import linguistic
from qd_middleware.studies.per_topic import ByTopic, PerTopic, canonical_measure, read_per_topic
from qd_middleware.util.errors import QdError

MEAN = "mean"
"""The name of the average over all systems."""

_SYNSET = tuple(linguistic.synonym_counts(""))
_UNNAMED = "score"


@dataclass
class Observations:
    texts: dict[str, str] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    """The topic of each query that is a variant of one."""
    predictors: dict[str, ByTopic] = field(default_factory=dict)
    """Values by predictor, from files or an index. Linguistic features are computed on demand."""
    scores: dict[str, dict[str, ByTopic]] = field(default_factory=dict)
    """Effectiveness by measure, then by system."""
    notices: list[str] = field(default_factory=list)
    _from_text: dict[str, ByTopic] = field(default_factory=dict)

    def add_texts(self, texts: Mapping[str, str]) -> None:
        self.texts |= {without_leading_zeros(topic): text for topic, text in texts.items()}

    def add_predictors(self, path: Path) -> None:
        for (_, name), values in self._read(path).columns.items():
            self.predictors.setdefault(name, {}).update(values)

    def add_scores(self, path: Path, measure: str | None = None) -> None:
        """Read scores. A column is a system scored by `measure`, unless its name is a measure's."""
        for (system, column), values in self._read(path).columns.items():
            if named := canonical_measure(column):
                self._add(named, system or path.name, values)
            else:
                self._add(measure or _UNNAMED, column, values)

    def add_runs(self, paths: Sequence[Path], qrels: Qrels, measures: Sequence[str]) -> None:
        """Score runs. A topic scores zero in a run that lacks it, and is dropped if all do."""
        qrels = {without_leading_zeros(topic): grades for topic, grades in qrels.items()}
        runs = {}
        for path in paths:
            run = {
                without_leading_zeros(t): ids
                for t, ids in with_judged_ids(read_run(path), qrels).items()
            }
            if not run.keys() & qrels.keys():
                raise QdError(
                    f"{path}: its topics are {quote_ids(run)}, and the judged ones are "
                    f"{quote_ids(qrels)}. Do the two files belong together?"
                )
            runs[str(path) if path.name in runs else path.name] = run
        answered = {t: qrels[t] for t in qrels if any(t in run for run in runs.values())}
        if left_out := len(qrels) - len(answered):
            self.notices.append(f"{left_out} judged topics are in no run and are left out.")
        self.add_rankings(runs, answered, measures)

    def add_rankings(
        self, runs: Mapping[str, Mapping[str, list[str]]], qrels: Qrels, measures: Sequence[str]
    ) -> None:
        scorer = Scorer(qrels, measures)
        for system, run in runs.items():
            for measure, values in scorer.score(run).items():
                self._add(
                    measure,
                    system,
                    {without_leading_zeros(t): value for t, value in values.items()},
                )

    def keep_systems(self, names: Sequence[str]) -> None:
        check_names("system", names, {name for systems in self.scores.values() for name in systems})
        self.scores = {
            measure: kept
            for measure, systems in self.scores.items()
            if (kept := {name: systems[name] for name in names if name in systems})
        }

    def effectiveness(self, measure: str, each_system: bool) -> dict[str, ByTopic]:
        """Return the mean of the systems' scores, then each system's if asked or if it is alone."""
        check_names("measure", [measure], self.scores)
        systems = self.scores[measure]
        if len(systems) == 1:
            return dict(systems)
        topics = dict.fromkeys(topic for values in systems.values() for topic in values)
        mean = {t: fmean(each[t] for each in systems.values() if t in each) for t in topics}
        return {MEAN: mean} | (systems if each_system else {})

    def features(self, names: Sequence[str]) -> dict[str, ByTopic]:
        """Return each feature's values. Raises if no topic has both a score and a feature."""
        if not names:
            raise QdError("There are no features. Give --topics, --predictors or --index.")
        from_text = (*linguistic.FEATURES, *_SYNSET) if self.texts else ()
        check_names("feature", names, [*self.predictors, *from_text])
        scored = {t for systems in self.scores.values() for each in systems.values() for t in each}
        for name in names:
            if name not in self.predictors and name not in self._from_text:
                compute = linguistic.synonym_counts if name in _SYNSET else linguistic.analyze
                for topic in scored & self.texts.keys():
                    for feature, value in compute(self.texts[topic]).items():
                        self._from_text.setdefault(feature, {})[topic] = value
        features = {name: (self._from_text | self.predictors).get(name, {}) for name in names}
        known = {topic for values in features.values() for topic in values}
        if not known & scored:
            raise QdError(
                f"No topic has both a score and a feature: the scores have "
                f"{quote_ids(sorted(scored))}, and the features {quote_ids(known or self.texts)}."
            )
        if unknown := sorted(scored - known):
            self.notices.append(
                f"{len(unknown)} topics have no features and are left out: {quote_ids(unknown)}."
            )
        return features

    def _read(self, path: Path) -> PerTopic:
        found = read_per_topic(path)
        self.texts, self.groups = found.texts | self.texts, self.groups | found.groups
        if found.missing:
            self.notices.append(f"{path}: {found.missing} cells have no value.")
        return found

    def _add(self, measure: str, system: str, values: ByTopic) -> None:
        known = self.scores.setdefault(measure, {}).setdefault(system, {})
        if any(known.get(topic, value) != value for topic, value in values.items()):
            raise QdError(
                f'Two files give different values of "{measure}" for the system "{system}". '
                "Name each file's measure, as in --scores P@10=FILE, or rename the system."
            )
        known.update(values)


def check_names(kind: str, names: Iterable[str], choices: Iterable[str]) -> None:
    choices = list(choices)
    for name in names:
        if name not in choices:
            close = get_close_matches(name, choices, cutoff=0.5)
            hint = (
                f"Did you mean {quote_ids(close)}?" if close else f"There is {quote_ids(choices)}."
            )
            raise QdError(f'No {kind} "{name}" in this study. {hint}')
