"""Confidence, with each collection left out of the fitting. `--write` fits the model that ships.

Each index is asked its own queries, the same with their relevant documents filtered out, and
another collection's. A page answers its query if it holds a relevant document.
"""

import asyncio
import json
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

import qd_middleware
from benchmarks.bench import MATCH, TEN, Bench, bench, parser
from qd_middleware.http.offline import search_request
from qd_middleware.pipeline.factory import open_offline
from qd_middleware.predictors.confidence import ConfidenceModel, Regression
from qd_middleware.reporting.table import Table, print_tables
from qd_middleware.routing.confidence import features_of
from qd_middleware.text.fields import document_text
from qd_middleware.util.files import write_atomically

OWN, FILTERED, FOREIGN = "own", "filtered", "foreign"
SHARES = {OWN: 0.7, FILTERED: 0.15, FOREIGN: 0.15}
"""The traffic that the confidence is calibrated to."""
SUBJECTS = [{"nfcorpus", "scifact"}, {"cranfield", "vaswani"}, {"crowdflower", "homedepot"}]
"""Collections that can answer one another's queries, and so do not count as foreign."""
BINS = 5


@dataclass(frozen=True)
class Page:
    collection: str
    kind: str
    features: dict[str, float]
    """Empty if there were no hits."""
    answers: bool


async def pages_of(prepared: Bench, name: str, count: int) -> list[Page]:
    chance, collection = random.Random(0), prepared.collections[name]
    topics = chance.sample(sorted(collection.topics), min(count, len(collection.topics)))
    related = next((group for group in SUBJECTS if name in group), {name})
    others = [[*prepared.collections[each].topics.values()] for each in TEN if each not in related]
    pages = []
    async with open_offline(prepared.settings) as pipeline:
        fields = pipeline.profiles.of(name).layout.fields
        for topic in topics:
            relevant = [id for id, grade in collection.qrels[topic].items() if grade > 0]
            query = MATCH.render(collection.topics[topic])["query"]
            queries = {
                OWN: query,
                FILTERED: {"bool": {"must": query, "must_not": {"ids": {"values": relevant}}}},
                FOREIGN: MATCH.render(chance.choice(chance.choice(others)))["query"],
            }
            for kind, each in queries.items():
                answer = await pipeline.answer(request := search_request(name, {"query": each}))
                [decision], hits = answer.decisions, json.loads(answer.reply.body)["hits"]["hits"]
                case = (await pipeline.case(request)).under(decision.plan)
                texts = [document_text(hit["_source"], fields) for hit in hits]
                found = await features_of(replace(case, difficulty=decision.difficulty), texts)
                answers = kind == OWN and any(hit["_id"] in relevant for hit in hits)
                pages.append(Page(name, kind, found if hits else {}, answers))
    return pages


def fit(pages: Sequence[Page]) -> ConfidenceModel:
    """A regression for each amount of evidence. Only the poorest reads the difficulty."""
    sizes = sorted({len(page.features) for page in pages if page.features}, reverse=True)
    every = next(list(page.features) for page in pages if len(page.features) == sizes[0])
    of_vectors, of_words = (every[: every.index(n)] for n in ("best_closeness", "best_cosine"))
    regressions = []
    for names in (every, of_vectors, of_words, ["difficulty"]):
        names = [name for name in names if name != "difficulty" or len(names) == 1]
        usable = [page for page in pages if page.features.keys() >= set(names)]
        scaler = StandardScaler().fit(rows := [[p.features[n] for n in names] for p in usable])
        model = LogisticRegression(C=0.1).fit(
            scaler.transform(rows), [p.answers for p in usable], [SHARES[p.kind] for p in usable]
        )
        weights = model.coef_[0] / scaler.scale_
        intercept = float(model.intercept_[0] - weights @ scaler.mean_)
        regressions.append(
            Regression(
                round(intercept, 4), dict(zip(names, weights.round(4).tolist(), strict=True))
            )
        )
    about = f"Trained on {', '.join(dict.fromkeys(page.collection for page in pages))}."
    model = ConfidenceModel(1, about, regressions, [])
    own = [chance(model, page) for page in pages if page.kind == OWN]
    return replace(model, quantiles=np.quantile(own, np.arange(0.005, 1, 0.01)).round(4).tolist())


def chance(model: ConfidenceModel, page: Page) -> float:
    return model.chance(page.features) if page.features else 0.0


def tables(pages: Sequence[Page]) -> list[Table]:
    models = {name: fit([page for page in pages if page.collection != name]) for name in TEN}
    scores = np.array([chance(models[page.collection], page) for page in pages])
    cosines = np.array([page.features.get("best_cosine", 0) for page in pages])

    def auc(values: np.ndarray, name: str, other: str) -> float:
        chosen = [n for n, p in enumerate(pages) if p.collection == name and p.kind in (OWN, other)]
        return roc_auc_score([pages[n].kind == OWN for n in chosen], values[chosen])

    aucs = {
        name: [
            auc(scores, name, FOREIGN),
            auc(scores, name, FILTERED),
            auc(cosines, name, FILTERED),
        ]
        for name in TEN
    }
    aucs["mean"] = np.mean([*aucs.values()], axis=0).tolist()
    rows = [[name, *(f"{value:.3f}" for value in values)] for name, values in aucs.items()]
    weights, answers = np.array([[SHARES[p.kind], p.answers] for p in pages]).T
    bins, curve = np.minimum(scores * BINS, BINS - 1).astype(int), []
    for n in np.unique(bins):
        means = (np.average(v[bins == n], weights=weights[bins == n]) for v in (scores, answers))
        share = weights[bins == n].sum() / weights.sum()
        curve.append(
            [f"{n / BINS} to {(n + 1) / BINS}", f"{share:.0%}", *(f"{m:.2f}" for m in means)]
        )
    return [
        Table("AUC", ["Collection", "Foreign", "Filtered", "Filtered, top cosine alone"], rows),
        Table("Reliability", ["Confidence", "Pages", "Mean confidence", "Answered"], curve),
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--queries", type=int, default=75, help="from each collection")
    arguments.add_argument("--write", action="store_true")
    options = arguments.parse_args()
    with bench(options) as prepared:
        pages = [p for name in TEN for p in asyncio.run(pages_of(prepared, name, options.queries))]
    print_tables(*tables(pages))
    if options.write:
        path = Path(qd_middleware.__file__).parent / "data" / "confidence.json"
        write_atomically(path, msgspec.json.encode(fit(pages)) + b"\n")


if __name__ == "__main__":
    main()
