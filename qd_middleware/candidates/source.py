"""The candidates of a search, and the interface of whatever finds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from qd_middleware.cluster.layout import Layout
from qd_middleware.cluster.side_requests import SideRequests
from qd_middleware.config.settings import IndexSettings
from qd_middleware.dsl.search import TextSearch


class Document(msgspec.Struct, frozen=True, gc=False):
    index: str
    id: str
    text: str
    exact: bool = False
    """Its heading, or another field that was searched, is the query."""


@dataclass(frozen=True)
class Pool:
    """Candidates that the search matches, in the order of the text's own scores."""

    documents: Sequence[Document]
    scores: NDArray[np.float64]
    total: int
    """The number of matching documents, counted up to 100."""
    unique_ids: bool = False
    """True if no other document that the search reaches can have one of these ids."""
    too_large: bool = False
    """True if the documents come without their text, because there is too much of it."""


class CandidateSource(Protocol):
    async def candidates(
        self, search: TextSearch, side: SideRequests, layout: Layout, settings: IndexSettings
    ) -> Pool:
        """The pool must hold only documents that the caller's search can return."""
        ...
