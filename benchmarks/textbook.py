"""How far each approximate predictor is from its textbook value, which term vectors give."""

import argparse
import asyncio
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import kendalltau, pearsonr

from benchmarks.bench import BENCHMARK, MATCH
from qd_middleware.config.settings import EmbedderSettings, Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.collection import Collection, load_collection
from qd_middleware.evaluation.measures import Scorer
from qd_middleware.http.offline import client, search_request
from qd_middleware.indexing.loading import index_documents
from qd_middleware.local.engine import local_engine
from qd_middleware.pipeline.factory import open_offline
from qd_middleware.reporting.table import Table, print_tables
from qd_middleware.studies.term_vectors import TermVectors
from qd_middleware.studies.textbook import APPROXIMATED, textbook_values

_QUERIES = 100


async def observe(
    settings: Settings, index: str, collection: Collection
) -> tuple[np.ndarray, np.ndarray]:
    """The values by query, then approximate and exact, then predictor; and each query's nDCG@10."""
    rows, run = [], {}
    async with open_offline(settings) as pipeline:
        vectors = await TermVectors.of(pipeline.transport, index)
        for topic, text in list(collection.topics.items())[:_QUERIES]:
            case = await pipeline.case(search_request(index, MATCH.render(text)))
            approximate = await case.loader.predict(APPROXIMATED)
            exact = await textbook_values(case, vectors, APPROXIMATED)
            rows.append([list(approximate.values()), list(exact.values())])
            run[topic] = [document.id for document in (await case.pool()).documents]
    scores = Scorer(collection.qrels, ["nDCG@10"]).score(run)["nDCG@10"]
    return np.array(rows), np.array([scores[topic] for topic in run])


def correlations(pairs: np.ndarray, scores: np.ndarray) -> list[float]:
    """Pearson's r and Kendall's tau between the two values, then each one's tau with the scores."""
    known = np.isfinite(pairs).all(axis=1)
    values = pairs[known].T
    between = [test(*values).statistic for test in (pearsonr, kendalltau)]
    return between + [kendalltau(each, scores[known]).statistic for each in values]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collections", type=Path, help="a folder of BEIR folders")
    parser.add_argument("--upstream", help="an engine; by default a local one is started")
    options = parser.parse_args()
    observed = []
    with ExitStack() as stack:
        url = options.upstream or stack.enter_context(local_engine()).url
        state, nodes = stack.enter_context(TemporaryDirectory()), UpstreamSettings((url,))
        settings = Settings(state, upstream=nodes, embedder=EmbedderSettings("none"))
        for name in BENCHMARK:
            collection = load_collection(options.collections / name)
            if not client(nodes).indices.exists(index=name):
                index_documents(nodes, name, collection.documents())
            observed.append(asyncio.run(observe(settings.naming(name), name, collection)))
    rows = []
    for column, name in enumerate(APPROXIMATED):
        table = np.array([correlations(values[:, :, column], ndcg) for values, ndcg in observed])
        r, *taus = table.mean(axis=0)
        rows.append((name, *(f"{figure:.2f}" for figure in (r, table[:, 0].min(), *taus))))
    header = ("Predictor", "r", "Lowest r", "Tau", "Tau with nDCG@10", "The textbook value's")
    print_tables(Table("Against the textbook value, averaged over collections", header, rows))


if __name__ == "__main__":
    main()
