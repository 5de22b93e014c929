"""Learning difficulty and routing for one index from its own judgments."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from qd_middleware.cluster.template import Template
from qd_middleware.datasets.collection import Collection
from qd_middleware.difficulty.model import Classifier, Model
from qd_middleware.difficulty.profile import shipped_model
from qd_middleware.evaluation.lookup import Lookup
from qd_middleware.evaluation.measures import Scorer, depth_needed
from qd_middleware.evaluation.runner import Runner
from qd_middleware.evaluation.systems import System
from qd_middleware.pipeline.pipeline import Pipeline
from qd_middleware.predictors import linguistic
from qd_middleware.predictors.catalogue import PAPER_2019
from qd_middleware.training.calibration import observe_all
from qd_middleware.training.definitions import Definition
from qd_middleware.training.fitting import Judged, fit
from qd_middleware.training.random_forest import fit_forest
from qd_middleware.training.scorecard import Scorecard
from qd_middleware.util.concurrency import AT_ONCE
from qd_middleware.util.errors import QdError

_FOLDS = 5


@dataclass(frozen=True)
class Learned:
    model: Model
    queries: int
    scorecard: Scorecard
    """Of the forest, cross-validated."""
    ndcg_before: float
    ndcg_after: float
    """With every query reordered by weights that were fitted on the other folds."""
    notices: list[str]


def chosen_predictors(names: Sequence[str], known: Iterable[str]) -> list[str]:
    """Predictors' names, or the groups "default", "2019" and "2005"."""
    groups = {
        "default": shipped_model().predictors,
        "2019": PAPER_2019,
        "2005": linguistic.FEATURES,
    }
    listed = [name.strip().lower() for each in names or ["default"] for name in each.split(",")]
    chosen = list(dict.fromkeys(each for name in listed for each in groups.get(name, [name])))
    if unknown := [name for name in chosen if name not in known]:
        choices = ", ".join([*groups, *known])
        raise QdError(f'--predictors: "{unknown[0]}" is unknown. Choose from {choices}.')
    return chosen


async def learn(
    pipeline: Pipeline,
    index: str,
    collection: Collection,
    definition: Definition,
    measure: str,
    predictors: Sequence[str],
    systems: Sequence[System],
    template: Template | None,
    advance: Callable[[int], object],
) -> Learned:
    """Difficulty is defined on the mean of `systems`; routing is learned on nDCG@10."""
    lookup = Lookup(pipeline.transport, index, None)
    scorer = Scorer(collection.qrels, [measure])
    notices = [*collection.notices, *await lookup.check(collection.qrels)]
    runner = Runner(
        pipeline.settings, collection, template, depth_needed([measure]), AT_ONCE, advance
    )
    scores = []
    for system in systems:
        run = {topic: ids for topic, (ids, _) in (await runner.run(system, lookup)).items()}
        scored = scorer.score(run)[measure]
        scores.append([scored.get(topic, 0.0) for topic in collection.topics])

    start = shipped_model()
    bodies = (await runner.bodies(lookup)).values()
    weighed = start.named_predictors
    observed = await observe_all(pipeline, index, bodies, [*weighed, *predictors], advance)
    judged = [
        Judged.of(observation, collection.qrels[topic])
        for topic, observation in zip(collection.topics, observed, strict=True)
        if observation
    ]
    if skipped := len(observed) - len(judged):
        notices.append(f"{skipped} queries could not be assessed, and are left out.")

    features = [[query.observation.values[name] for name in predictors] for query in judged]
    labels = definition.labels(np.array(scores).T[[bool(each) for each in observed]])
    forest, scorecard = fit_forest(features, labels, definition.classes)
    model = replace(
        fit(start, [judged]),
        about=f"Trained on {len(judged)} queries of {collection.name}, by {measure}, {definition}.",
        classifier=Classifier(tuple(predictors), forest),
        drawn={},
    )
    before = float(np.mean([query.ndcg() for query in judged]))
    return Learned(model, len(judged), scorecard, before, _held_out(start, judged), notices)


def _held_out(start: Model, judged: Sequence[Judged]) -> float:
    scores = []
    for fold in range(_FOLDS):
        model = fit(start, [[q for n, q in enumerate(judged) if n % _FOLDS != fold]])
        for query in judged[fold::_FOLDS]:
            served, weights = query, model.ranking
            if query.snapshot and model.snapshot:
                served, weights = query.snapshot, model.snapshot.ranking
            scores.append(served.ndcg(served.observation.rescued(weights)[0]))
    return float(np.mean(scores))
