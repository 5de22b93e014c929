"""How well difficulty is predicted, and at what cost. No model has seen its collection."""

import asyncio
import time
from collections import defaultdict
from statistics import median

import numpy as np
from scipy.stats import kendalltau
from sklearn.metrics import roc_auc_score

from benchmarks.bench import (
    BENCHMARK,
    MATCH,
    UNTOUCHED,
    Asked,
    Bench,
    Trainer,
    ask,
    ask_calibrated,
    bench,
    ndcg,
    parser,
)
from benchmarks.serving import serving
from qd_middleware.datasets.collection import load_collection
from qd_middleware.difficulty.model import Model
from qd_middleware.http.offline import search_request
from qd_middleware.pipeline.factory import open_offline
from qd_middleware.predictors.catalogue import PAPER_2019, PREDICTORS
from qd_middleware.predictors.evidence import Need
from qd_middleware.reporting.table import Table, print_tables
from qd_middleware.training.definitions import parse_definition
from qd_middleware.training.random_forest import fit_forest

_QUARTILES = parse_definition("percentile:25,50,75")
_PAPER = "2019 paper's forest, trained on the collection"
_TIMED_QUERIES = 8


def quality(difficulty: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """Kendall's tau, and the AUC for the worst quartile. No prediction counts as hardest."""
    known = np.where(np.isnan(difficulty), np.nanmax([*difficulty, 0]) + 1, difficulty)
    tau = np.nan_to_num(kendalltau(-known, scores).statistic)
    return float(tau), roc_auc_score(scores <= np.quantile(scores, 0.25), known)


def difficulties(answers: dict[str, Asked], topics: dict[str, str]) -> np.ndarray:
    return np.array([answers[topic].difficulty for topic in topics], dtype=float)


def papers_method(features: np.ndarray, scores: np.ndarray, timings: list[float]) -> np.ndarray:
    """Five-fold predictions: the forest's expected class."""
    predicted, folds = np.zeros(len(scores)), np.arange(len(scores)) % 5
    # Where many queries tie at a quartile's edge, one class is empty.
    labels = np.array(_QUARTILES.labels(scores))
    classes = [name for name in _QUARTILES.classes if name in labels]
    for fold in range(5):
        forest, _ = fit_forest(features[folds != fold], labels[folds != fold].tolist(), classes)
        for row in np.flatnonzero(folds == fold):
            started = time.perf_counter()
            predicted[row] = -forest.probabilities(features[row]) @ np.arange(len(classes))
            timings.append(1000 * (time.perf_counter() - started))
    return predicted


async def costs(prepared: Bench) -> dict[str, float]:
    """Milliseconds for each predictor alone, its searches included, with no count cached."""
    timings = defaultdict(list)
    groups = {name: [name] for name in PREDICTORS} | {_PAPER: PAPER_2019}
    async with open_offline(prepared.settings) as pipeline:
        for index in BENCHMARK:
            for text in [*prepared.collections[index].topics.values()][:_TIMED_QUERIES]:
                for name, members in groups.items():
                    pipeline.forget_counts()
                    started = time.perf_counter()
                    await pipeline.predict(search_request(index, MATCH.render(text)), members)
                    timings[name].append(1000 * (time.perf_counter() - started))
    return {name: median(values) for name, values in timings.items()}


def model_ms(model: Model, rows: list[dict[str, float]]) -> float:
    started = time.perf_counter()
    for row in rows:
        model.assess(row)
    return 1000 * (time.perf_counter() - started) / len(rows)


def main() -> None:
    results: dict[str, list[tuple[float, float]]] = defaultdict(list)
    added, forest_ms, untouched = defaultdict(list), [], []
    with bench(parser(__doc__).parse_args()) as prepared:
        trainer = Trainer(prepared, also=list(PREDICTORS))
        for name in BENCHMARK:
            prepared.install(name, trainer.model(without=name))
        indices = [part for name in BENCHMARK for part in ("--index", name)]
        with serving(prepared.upstream, *indices, state=prepared.state) as proxy:
            for name in BENCHMARK:
                collection = prepared.collections[name]
                plain = ask(proxy.url, name, collection.topics, "off")
                scores = ndcg(collection, {topic: each.ids for topic, each in plain.items()})
                uncalibrated = ask(proxy.url, name, collection.topics, "observe")
                calibrated = ask_calibrated(prepared, proxy.url, name, ["observe", "auto"])
                for system, answers in {
                    "observe, calibrated": calibrated["observe"],
                    "observe, no calibration": uncalibrated,
                    "auto (the cascade), calibrated": calibrated["auto"],
                }.items():
                    results[system].append(
                        quality(difficulties(answers, collection.topics), scores)
                    )
                    added[system] += [answers[topic].ms - plain[topic].ms for topic in plain]
                if name in UNTOUCHED:
                    other = load_collection(prepared.folder / name, split=UNTOUCHED[name])
                    answers = ask(proxy.url, name, other.topics, "observe")
                    truth = ndcg(other, {topic: each.ids for topic, each in answers.items()})
                    tau, auc = quality(difficulties(answers, other.topics), truth)
                    untouched.append(f"{name} {UNTOUCHED[name]}: tau {tau:.3f}, AUC {auc:.3f}")

        for name in BENCHMARK:
            rows = [query.observation.values for query in trainer.judged[name]]
            scores = np.array([query.ndcg() for query in trainer.judged[name]])
            features = np.array([[row[each] for each in PAPER_2019] for row in rows])
            results[_PAPER].append(quality(papers_method(features, scores, forest_ms), scores))
            for each in PREDICTORS:
                results[each].append(quality(-np.array([row[each] for row in rows]), scores))
        cost = asyncio.run(costs(prepared)) | {k: median(v) for k, v in added.items()}

    def line(name: str) -> list[str]:
        tau, auc = np.mean(results[name], axis=0)
        taus = [f"{each:.2f}" for each, _ in results[name]]
        return [name, *taus, f"{tau:.3f}", f"{auc:.3f}", f"{cost[name]:.1f}"]

    header = ["", *BENCHMARK, "mean tau", "AUC", "ms"]
    parsed = [name for name, each in PREDICTORS.items() if Need.PARSE in each.needs]
    print_tables(
        Table("Models", header, [line(name) for name in results if name not in PREDICTORS]),
        Table("Predictors", header, [line(name) for name in PREDICTORS if name not in parsed]),
        Table("The 2005 paper's features", header, [line(name) for name in parsed]),
    )
    print(f"Splits that took no part in the design: {'; '.join(untouched)}.")
    shipped = model_ms(trainer.model(), rows)
    print(f"The model alone: shipped {shipped:.3f} ms, a forest {median(forest_ms):.3f} ms.")


if __name__ == "__main__":
    main()
