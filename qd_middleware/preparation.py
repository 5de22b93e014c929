"""What is done at the start, so that no search pays for it out of its deadline."""

import asyncio

import numpy as np

from qd_middleware.cache.store import Store
from qd_middleware.difficulty.model import Model
from qd_middleware.errors import QdError
from qd_middleware.language import slips, wordnet
from qd_middleware.language.terms import Terms
from qd_middleware.language.vectors import Vectors
from qd_middleware.predictors import linguistic
from qd_middleware.predictors.evidence import Evidence
from qd_middleware.routing import expansion


async def rehearse(store: Store, vectors: Vectors | None) -> None:
    """Load the tables, open the caches, start the threads and trigger NumPy's own late imports."""
    wordnet.is_word("ready")
    slips.prepare()
    await store.vectors([bytes(16)])
    await store.decision(bytes(16))
    evidence = Evidence("ready steady", np.array([2.0, 1.0]))
    evidence.terms = Terms(evidence.text, ["ready and steady", "steady"])
    expansion.signals(evidence, evidence.scores)
    if vectors:
        await vectors.query(evidence.text)


async def load_parser(model: Model) -> list[str]:
    """If the model needs spaCy. Returns notices."""
    try:
        if set(model.predictors) & set(linguistic.FEATURES):
            await asyncio.to_thread(linguistic.analyze, "ready")
    except QdError as error:
        return [str(error)]
    return []


def check_rules(index: str, classes_in_rules: set[str], model: Model) -> None:
    if unknown := classes_in_rules - {*model.classes, "*"}:
        raise QdError(
            f'[index."{index}".routes]: the model has no class "{min(unknown)}". '
            f"Its classes are {', '.join(model.classes)}."
        )
