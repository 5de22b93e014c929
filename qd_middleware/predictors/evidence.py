"""What is known about one query, and how a predictor declares which part it needs."""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from propcache.api import cached_property

from qd_middleware.candidates.shortlist import Shortlist
from qd_middleware.embedding.embedder import Query
from qd_middleware.text.language import Language
from qd_middleware.text.terms import Terms

Floats = NDArray[np.float64]

_WARM_SHARE = 0.8


class Need(enum.Flag):
    """Each flag costs a search or a model run, so only what a model names is gathered."""

    TEXT = 0
    TOP_SCORES = enum.auto()
    POOL = enum.auto()
    STATISTICS = enum.auto()
    BACKGROUND = enum.auto()
    FEEDBACK = enum.auto()
    EMBEDDINGS = enum.auto()
    PARSE = enum.auto()
    FIRST_HIT = enum.auto()
    SNAPSHOT = enum.auto()


@dataclass(frozen=True)
class Statistics:
    documents: int
    """How many the caller can see."""
    frequencies: Floats
    """The document frequency of each of `Evidence.words`."""


@dataclass(frozen=True)
class Embeddings:
    """Unit vectors. A document that there was no time to embed has zeros, and is not `known`."""

    query: Query
    documents: NDArray[np.float32]
    known: NDArray[np.bool_]

    @property
    def warm(self) -> bool:
        """Whether nearly all of the pool is embedded."""
        return bool(self.known.mean() > _WARM_SHARE)

    @cached_property
    def cosines(self) -> Floats:
        """Each document's cosine with the query."""
        return self.query.cosines(self.documents)

    @cached_property
    def similarities(self) -> Floats:
        """Cosines between the mean-centred documents, with zeros on the diagonal."""
        centre = (self.known / self.known.sum()).astype(np.float32) @ self.documents
        centred = self.documents - centre
        products = centred @ centred.T
        scales = self.known / (np.sqrt(products.diagonal(), dtype=np.float64) + 1e-9)
        similarities = products * np.outer(scales, scales)
        np.fill_diagonal(similarities, 0)
        return np.asarray(similarities)


@dataclass
class Evidence:
    """A field without a default is set when its `Need` is gathered."""

    text: str
    language: Language
    scores: Floats = field(default_factory=lambda: np.zeros(0))
    """The text's scores, best first, with boosts divided out: the top ten, then the whole pool."""
    terms: Terms = field(init=False)
    statistics: Statistics = field(init=False)
    background: dict[int, float] = field(init=False)
    """The share of documents that hold each of the likeliest feedback terms, by column."""
    feedback: list[int] = field(init=False)
    """The top hits of the feedback words alone, each as its rank in the pool or -1."""
    embeddings: Embeddings | None = None
    """Stays None when the embedder is missing, late or cannot read the text."""
    importance: dict[str, float] = field(default_factory=dict)
    """How much each content word adds to the query's vector."""
    parse: dict[str, float] = field(init=False)
    first_hit: str | None = None
    """The top hit's text. Stays None without a snapshot, or if the caller narrows `_source`."""
    index_size: int | None = None
    """The number of documents when the snapshot was built. It comes with `first_hit`."""
    shortlist: Shortlist | None = None
    """Stays None without a snapshot that holds the top hits."""

    @cached_property
    def content_words(self) -> list[str]:
        return self.language.content_words(self.text)

    @cached_property
    def words(self) -> list[str]:
        """The query's content words, one for each stem."""
        return list({self.language.stem(word): word for word in self.content_words}.values())


@dataclass(frozen=True)
class Predictor:
    name: str
    needs: Need
    formula: Callable[[Evidence], float]

    def __call__(self, evidence: Evidence) -> float:
        """NaN where the formula has nothing to work on."""
        if self._reads_scores and not (len(evidence.scores) and evidence.scores[0]):
            return math.nan
        if self._reads_embeddings and evidence.embeddings is None:
            return math.nan
        if self._reads_snapshot and evidence.shortlist is None:
            return math.nan
        return float(self.formula(evidence))

    @cached_property
    def _reads_scores(self) -> bool:
        return bool(self.needs & (Need.TOP_SCORES | Need.POOL))

    @cached_property
    def _reads_embeddings(self) -> bool:
        return Need.EMBEDDINGS in self.needs

    @cached_property
    def _reads_snapshot(self) -> bool:
        return Need.SNAPSHOT in self.needs


def predictor(needs: Need) -> Callable[[Callable[[Evidence], float]], Predictor]:
    """Declare a formula as a predictor. The catalogue finds it under the function's name."""
    return lambda formula: Predictor(formula.__name__, needs, formula)
