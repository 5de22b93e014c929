"""How likely a query is to have several senses, from its words and from the spread of its hits."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from qd_middleware.embedding.embedder import Query
from qd_middleware.embedding.scale import CosineScale
from qd_middleware.text import wordnet

_PER_LENGTH, _PER_SENSE = -4.2, 1.4
"""Log odds for the logs of the length and of the senses, fitted on half of NIST's Web topics."""
_TEXT_WEIGHT = 0.2
"""The hits say far more than the text does."""
_EVEN_SPREAD, _SPREAD_PER_LOG_ODDS = 0.83, 0.015
"""At this spread, a one-word query with no sense in WordNet is as likely ambiguous as not."""
_MOST_SHARED = 0.3
"""The most that taking the query out may add to a spread. Hits that are still closer than that
allows are one kind of thing under many brands."""


def text_log_odds(words: Sequence[str]) -> float:
    """A short query of polysemous words (Mothe and Tanguy 2005) is likelier to be ambiguous."""
    senses = fmean(math.log1p(wordnet.senses(word)) for word in words)
    return _PER_LENGTH * math.log(len(words)) + _PER_SENSE * senses


def spread(
    vectors: NDArray[np.float32],
    scale: CosineScale,
    query: Query | None = None,
    senses: NDArray[np.intp] | None = None,
) -> float:
    """The mean cosine distance between documents of different senses, by default between all.

    The query's direction, which they all share, is taken out if it is given.
    """
    cosines = scale.applied_to((vectors @ vectors.T).astype(np.float64))
    if query:
        shared = np.clip(query.cosines(vectors), -0.99, 0.99)
        rest = np.sqrt(1 - shared**2)
        cosines = (cosines - np.outer(shared, shared)) / np.outer(rest, rest)
    senses = np.arange(len(vectors)) if senses is None else senses
    return 1 - float(cosines[senses[:, None] != senses].mean())


def spread_of_senses(vectors: NDArray[np.float32], query: Query, senses: NDArray[np.intp]) -> float:
    """How far apart the senses are, beyond the query that they share."""
    outright = spread(vectors, query.scale, None, senses)
    return min(spread(vectors, query.scale, query, senses), outright + _MOST_SHARED)


def ambiguity(words: Sequence[str], spread: float) -> float:
    """From 0 to 1, given the spread between the senses of the hits that hold every word."""
    log_odds = (spread - _EVEN_SPREAD) / _SPREAD_PER_LOG_ODDS + _TEXT_WEIGHT * text_log_odds(words)
    return 1 / (1 + math.exp(-log_odds))
