"""Every predictor, by name."""

from collections.abc import Mapping
from functools import lru_cache, reduce
from operator import or_

from qd_middleware.predictors import linguistic, post_retrieval, pre_retrieval, semantic
from qd_middleware.predictors.evidence import Need, Predictor


def _linguistic(feature: str) -> Predictor:
    return Predictor(feature, Need.PARSE, lambda evidence: evidence.parse[feature])


PREDICTORS: Mapping[str, Predictor] = {
    declared.name: declared
    for module in (pre_retrieval, post_retrieval, semantic)
    for declared in vars(module).values()
    if isinstance(declared, Predictor)
} | {feature: _linguistic(feature) for feature in linguistic.FEATURES}

PAPER_2019 = ("synset_max", "synset_mean", "idf_max", "idf_mean", "qf", "wig", "nqc", "clarity")


@lru_cache(maxsize=64)
def needs_of(*names: str) -> Need:
    return reduce(or_, (PREDICTORS[name].needs for name in names), Need.TEXT)
