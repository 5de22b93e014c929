"""The two predictions of a search's difficulty: a free one, and the full one."""

from collections.abc import Mapping

from msgspec.structs import replace

from qd_middleware.predictors.evidence import Need
from qd_middleware.routing.case import Case


async def predict_early(case: Case) -> Case:
    """Predict from the top ten scores and the first hit, which the caller's reply usually shows."""
    model = case.first_model
    values = await case.loader.predict(model.heads["screen"])
    difficulty = model.score("screen", values)
    return _assessed(case, values, difficulty, case.model.label(difficulty))


async def predict(case: Case, *, counting: bool = True) -> Case:
    """Predict from the hits. Without `counting`, a weighted sum leaves out document frequencies.

    Document frequencies cost an extra search, and routing does not need them.
    """
    model, catalogue = case.model, case.loader.sources.predictors
    if model.snapshot and not model.classifier and (await case.evidence(Need.SNAPSHOT)).shortlist:
        model = model.snapshot
    names = model.predictors
    if not counting and model.classifier is None:
        names = [name for name in names if Need.STATISTICS not in catalogue[name].needs]
    values = {**case.predictors, **await case.loader.predict(names)}
    await case.evidence(Need.TOP_SCORES)
    return _assessed(case, values, *model.assess(values))


def _assessed(case: Case, values: Mapping[str, float], difficulty: float, label: str) -> Case:
    if not len(case.ranking):  # A search with no hits is as hard as any can be.
        difficulty, label = 1.0, case.model.classes[0]
    return replace(case, predictors=values, difficulty=difficulty, label=label)
