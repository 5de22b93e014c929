"""What reranking the least confident queries gains, beside reranking all of them."""

import asyncio
import random
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from benchmarks.bench import MATCH, TEN, Bench, bench, parser
from qd_middleware.config.escalation import EscalationSettings
from qd_middleware.config.settings import Settings
from qd_middleware.evaluation.measures import Scorer
from qd_middleware.http.offline import checked, search_request
from qd_middleware.pipeline.factory import open_offline
from qd_middleware.reporting.table import Table, print_tables

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


async def answers(
    settings: Settings, name: str, topics: Mapping[str, str], mode: str
) -> dict[str, tuple[list[str], float]]:
    """Each topic's hits, and the confidence in them."""
    found = {}
    async with open_offline(settings) as pipeline:
        for topic, text in topics.items():
            request = search_request(name, MATCH.render(text))
            request = replace(request, headers=(*request.headers, ("X-QD-Annotate", "true")))
            reply = checked((await pipeline.answer(request, mode)).reply)
            found[topic] = [hit["_id"] for hit in reply["hits"]["hits"]], reply["qd"]["confidence"]
    return found


def gains(prepared: Bench, name: str, count: int) -> list[float]:
    """The points of gain over the rescue: for all queries, and for the least confident quarter."""
    collection = prepared.collections[name]
    chosen = random.Random(0).sample(sorted(collection.topics), min(count, len(collection.topics)))
    topics = {topic: collection.topics[topic] for topic in chosen}
    reranking = prepared.settings.with_every_index(escalation=EscalationSettings(RERANKER, share=1))
    runs = [
        asyncio.run(answers(settings, name, topics, mode))
        for settings, mode in (
            (prepared.settings, "off"),
            (prepared.settings, "auto"),
            (reranking, "auto"),
        )
    ]
    scored = (
        Scorer(collection.qrels).score({t: ids for t, (ids, _) in run.items()}) for run in runs
    )
    base, rescued, reranked = (np.array([each["nDCG@10"][t] for t in topics]) for each in scored)
    won = 100 * (reranked - rescued) / base.sum()
    doubtful = np.argsort([runs[1][topic][1] for topic in topics])[: len(topics) // 4]
    return [won.sum(), won[doubtful].sum()]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--queries", type=int, default=100, help="from each collection")
    options = arguments.parse_args()
    with bench(options) as prepared:
        found = {name: gains(prepared, name, options.queries) for name in TEN}
    found["mean"] = np.mean([*found.values()], axis=0).tolist()
    rows = [[name, *(f"{points:+.1f}" for points in each)] for name, each in found.items()]
    print_tables(Table("Points of gain from reranking", ["Collection", "All", "A quarter"], rows))


if __name__ == "__main__":
    main()
