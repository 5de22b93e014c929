"""A PyTerrier transformer. It needs `pyterrier`, but no Java."""

from collections.abc import Sequence

import pyterrier as pt
from pandas import DataFrame

from qd_middleware.api.synchronous import Middleware


class QdRetriever(pt.Transformer):
    """Maps queries to results, which also carry each query's difficulty, class and route."""

    def __init__(
        self,
        middleware: Middleware,
        *,
        num_results: int = 1000,
        mode: str | None = None,
        metadata: Sequence[str] = (),
        id_field: str | None = None,
    ) -> None:
        self.middleware = middleware
        self.num_results = num_results
        self.mode = mode
        self.metadata = metadata
        self.id_field = id_field

    def transform(self, inp: DataFrame) -> DataFrame:
        pt.validate.query_frame(inp, extra_columns=["query"])
        # Rows are joined by position, so that `qid` keeps its type and other columns come along.
        queries = inp.reset_index(drop=True)
        hits = self.middleware.retrieve(
            queries["query"],
            size=self.num_results,
            mode=self.mode,
            fields=self.metadata,
            id_field=self.id_field,
        )
        rows = queries.iloc[hits.pop("qid").astype(int)].reset_index(drop=True)
        return rows.assign(**{name: hits[name] for name in hits if name != "query"})

    def __repr__(self) -> str:
        return f"qd({self.mode or 'auto'})"
