"""Putting every model's cosines on one scale, so that weights and thresholds suit them all.

Unrelated texts have a cosine near 0 under one model, and near 0.7 under another.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qd_middleware.embedding.encoders import Encoder

_PAIRS = {
    "fix a dripping tap": "Replace the washer to stop a leaking faucet.",
    "symptoms of flu": "Influenza causes fever, a cough and aching muscles.",
    "cheap flights to Rome": "Low-cost airlines fly daily to the Italian capital.",
    "waterproof hiking boots": "Leather walking shoes that keep your feet dry on the trail.",
    "how to undo a commit": "Use git revert to cancel the last change in a repository.",
    "mortgage interest rates": "Banks have raised the cost of home loans again.",
    "why do volcanoes erupt": "Magma rises when gas pressure builds beneath the crust.",
    "vegetarian dinner ideas": "Lentil curry is a quick evening meal without meat.",
}
"""Queries, each with a text that answers it and no other."""
_TOKENS = 32
_UNRELATED, _RELATED = 0.01, 0.56
"""The default model's mean cosines on those pairs. They define the scale."""


@dataclass(frozen=True)
class CosineScale:
    unrelated: float
    related: float

    @classmethod
    def of(cls, encoder: Encoder, query_prefix: str, document_prefix: str) -> Self:
        queries = np.array(encoder.encode([query_prefix + each for each in _PAIRS], _TOKENS))
        texts = encoder.encode([document_prefix + each for each in _PAIRS.values()], _TOKENS)
        cosines, answers = queries @ np.array(texts).T, np.eye(len(_PAIRS), dtype=bool)
        scale = cls(float(cosines[~answers].mean()), float(cosines[answers].mean()))
        if not scale.related > scale.unrelated:
            raise ValueError("its vectors do not tell related texts from unrelated ones")
        return scale

    def applied_to(self, cosines: NDArray[np.float64]) -> NDArray[np.float64]:
        stretch = (_RELATED - _UNRELATED) / (self.related - self.unrelated)
        return _UNRELATED + (cosines - self.unrelated) * stretch
