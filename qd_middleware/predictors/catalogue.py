"""Every predictor, by name."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from qd_middleware.predictors import linguistic, post_retrieval, pre_retrieval, semantic, top_hits
from qd_middleware.predictors.evidence import Need, Predictor

_MODULES = (pre_retrieval, post_retrieval, semantic, top_hits)
"""Each function under `@predictor` in one of these modules is in the catalogue."""

PAPER_2019 = ("synset_max", "synset_mean", "idf_max", "idf_mean", "qf", "wig", "nqc", "clarity")


class Catalogue(dict[str, Predictor]):
    def __init__(self, predictors: Iterable[Predictor]) -> None:
        super().__init__({each.name: each for each in predictors})
        self._needs: dict[tuple[str, ...], Need] = {}

    def needs_of(self, *names: str) -> Need:
        if names not in self._needs:
            self._needs[names] = reduce(or_, (self[name].needs for name in names), Need.TEXT)
        return self._needs[names]


def _linguistic(feature: str) -> Predictor:
    return Predictor(feature, Need.PARSE, lambda evidence: evidence.parse[feature])


_DECLARED = [
    each for module in _MODULES for each in vars(module).values() if isinstance(each, Predictor)
]
PREDICTORS = Catalogue([*_DECLARED, *map(_linguistic, linguistic.FEATURES)])
"""The predictors that ship."""
