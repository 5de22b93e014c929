"""What the quality benchmarks share: indexed, warm collections, and models that left one out."""

import argparse
import asyncio
import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import platformdirs
from msgspec.structs import replace

from qd_middleware.cluster.template import Template
from qd_middleware.config.settings import IndexSettings, Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.collection import Collection, load_collection
from qd_middleware.difficulty.model import Model, SnapshotModel, medians
from qd_middleware.difficulty.profile import Calibration, Profiles
from qd_middleware.evaluation.measures import Scorer
from qd_middleware.http.offline import client
from qd_middleware.indexing.loading import index_documents
from qd_middleware.indexing.warming import DRAWN_QUERIES, warm_index
from qd_middleware.local.engine import local_engine
from qd_middleware.pipeline.factory import open_offline
from qd_middleware.rerank.gain import PROSPECTS
from qd_middleware.training.calibration import calibrate, drawn_queries, observe_all
from qd_middleware.training.fitting import Judged, fit_part
from qd_middleware.util.json_types import Json

BENCHMARK = ("cranfield", "vaswani", "cisi", "nfcorpus", "scifact")
TEN = (*BENCHMARK, "stackfaq", "qatarliving", "awsdocs", "crowdflower", "homedepot")
"""The collections that are scored, and that the model's snapshot part is fitted on."""
PROSE = (*BENCHMARK, "med", "time")
"""The collections that the rest of the model is fitted on."""
EVERY = (*TEN, "med", "time")
UNTOUCHED = {"nfcorpus": "dev", "scifact": "train", "homedepot": "train"}
"""Splits that took no part in fitting, nor in choosing the signals and predictors."""
MATCH = Template.on_fields("text")
RELOAD_SECONDS = 1.1
"""By then a running proxy has seen a new model or calibration."""

_WORDS = ("score", "proximity", "like_words", "example")
_GROW_WITH_THE_INDEX = ("top_score", "top_spread", "top_per_word", "top_over_idf")
_DIFFICULTY = (
    "top_score",
    "top_variation",
    "top_over_idf",
    "page_filled",
    "uef",
    "first_similarity",
    "semantic_rank",
    "agreement",
    "coherence",
)
_SNAPSHOT_SCREEN = ("scaled_score", "scaled_spread", "scaled_per_word", "first_words")
_SNAPSHOT_DIFFICULTY = (
    "scaled_per_word",
    "top_variation",
    "page_filled",
    "first_coverage",
    "first_closeness",
    "top_closeness",
    "top_coherence",
)
_SNAPSHOT_SIGNALS = (
    "score",
    "rank",
    "cosine",
    "passage",
    "passage_by_length",
    "coverage",
    "soft_coverage",
    "every_word",
    "asked_for",
    "phrases",
    "heading",
    "hubness",
    "example",
    "like_meaning",
    "like_topics",
    "like_meaning_by_drop",
)
# What a model weighs, and the weights that fitting starts from and is pulled toward. They are
# equal within a head: with seven collections, that carries over better than a close fit.
START = Model(
    format=2,
    about="Unfitted.",
    heads={
        "screen": dict.fromkeys(("top_spread", "top_variation", "top_per_word"), -0.1),
        "difficulty": dict.fromkeys(_DIFFICULTY, -0.1),
        "gain": dict.fromkeys(("expected_gain", "expected_lift", "newcomers", "semantic_gain"), 0),
    },
    scales={},
    ranking={
        "reformulation": {"score": 2, "key_words": 0, "proximity": 0},
        "expansion": dict(zip((*_WORDS, "feedback"), (2, 0.1, 2, 1, 0.2), strict=True)),
        "semantic": dict.fromkeys(
            (*_WORDS, "cosine", "key_words", "like_meaning", "neighbours"), 0
        ),
    },
    snapshot=SnapshotModel(
        format=2,
        about="Unfitted.",
        heads={
            "screen": dict.fromkeys(_SNAPSHOT_SCREEN, -0.1),
            "difficulty": dict.fromkeys(_SNAPSHOT_DIFFICULTY, -0.1),
            "gain": dict.fromkeys(PROSPECTS, 0),
        },
        scales={},
        ranking={"semantic": dict.fromkeys(_SNAPSHOT_SIGNALS, 0)},
    ),
)


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("collections", type=Path, help="a folder of BEIR folders")
    options.add_argument("--upstream", help="an engine; by default a local one is started")
    options.add_argument(
        "--state",
        type=Path,
        default=platformdirs.user_cache_path("qd-middleware") / "benchmarks",
        help="keeps vectors and snapshots between runs; its models and calibration are overwritten",
    )
    return options


def add_window(options: argparse.ArgumentParser) -> None:
    default = IndexSettings().window
    options.add_argument("--window", type=int, default=default, help="default: %(default)s")


def patient(names: Iterable[str]) -> str:
    """TOML for default settings, but for a deadline that a busy machine cannot miss."""
    return "".join(f'[index."{name}"]\ndeadline_ms = 60000\n' for name in names)


@dataclass
class Bench:
    folder: Path
    settings: Settings
    collections: dict[str, Collection]

    @property
    def upstream(self) -> str:
        return self.settings.upstream.urls[0]

    @property
    def state(self) -> Path:
        return self.settings.state_folder

    def install(self, name: str, model: Model) -> None:
        """Make this the index's model, uncalibrated."""
        profiles = Profiles(self.settings)
        profiles.path(name, Calibration).unlink(missing_ok=True)
        profiles.save(name, model)

    def calibrate(self, name: str, texts: Sequence[str] | None) -> Calibration:
        """As `qd calibrate` does: on unlabelled texts, or on queries drawn from the documents."""

        async def job() -> Calibration:
            async with open_offline(self.settings) as pipeline:
                queries = texts or await drawn_queries(pipeline, name, DRAWN_QUERIES)
                calibration = await calibrate(pipeline, name, MATCH, queries, texts is None)
                pipeline.profiles.save(name, calibration)
                return calibration

        return asyncio.run(job())

    def judge(self, name: str, predictors: Sequence[str]) -> list[Judged]:
        collection = self.collections[name]

        async def job() -> list[Judged]:
            async with open_offline(self.settings) as pipeline:
                bodies = map(MATCH.render, collection.topics.values())
                observed = await observe_all(pipeline, name, bodies, predictors)
            pairs = zip(collection.topics, observed, strict=True)
            return [Judged.of(each, collection.qrels[topic]) for topic, each in pairs if each]

        return asyncio.run(job())


@contextmanager
def bench(options: argparse.Namespace) -> Iterator[Bench]:
    """Indexes the collections that the engine lacks, under their own names, and warms them once."""
    with ExitStack() as stack:
        url = options.upstream or stack.enter_context(local_engine()).url
        settings = Settings(str(options.state), upstream=UpstreamSettings((url,))).naming(*EVERY)
        collections = {name: load_collection(options.collections / name) for name in EVERY}
        warmed = Profiles(settings).warmed()
        for name, collection in collections.items():
            if not client(settings.upstream).indices.exists(index=name):
                index_documents(settings.upstream, name, collection.documents())
            if name not in warmed:
                asyncio.run(warm_index(settings, name))
        yield Bench(options.collections, settings, collections)


class Trainer:
    """Observes every collection once, under the unfitted model, and fits on any of them."""

    def __init__(self, bench: Bench, also: Sequence[str] = ()) -> None:
        self._bench = bench
        self._weighed = sorted(START.named_predictors)
        self.judged: dict[str, list[Judged]] = {}
        self.drawn: dict[str, Calibration] = {}
        for name in EVERY:
            bench.install(name, START)
            self.judged[name] = bench.judge(name, [*self._weighed, *also])
            self.drawn[name] = bench.calibrate(name, None)

    def model(self, without: str | None = None) -> Model:
        inner = {name: [query.snapshot for query in self.judged[name]] for name in TEN}
        snapshot = self._fitted(START.snapshot, inner, without)
        plain = self._fitted(START, {name: self.judged[name] for name in PROSE}, without)
        return replace(plain, snapshot=snapshot)

    def install_held_out(self) -> None:
        """Leave each of the ten as `qd warm` would, under a model that has not seen it."""
        for name in TEN:
            self._bench.install(name, self.model(without=name))
            Profiles(self._bench.settings).save(name, self.drawn[name])

    def _fitted(self, start: Model, judged: dict[str, list[Judged]], without: str | None) -> Model:
        names = [name for name in judged if name != without]
        drawn = medians([row for name in names for row in self.drawn[name].rows])
        return replace(
            fit_part(start, [judged[name] for name in names]),
            about=f"Trained on {', '.join(names)}.",
            drawn={
                name: drawn[name] for name in _GROW_WITH_THE_INDEX if name in start.named_predictors
            },
        )


@dataclass(frozen=True)
class Asked:
    """One search through the proxy."""

    ids: list[str]
    route: str
    difficulty: float | None
    reason: str | None
    ms: float


def ask(
    url: str,
    index: str,
    topics: Mapping[str, str],
    mode: str = "auto",
    filters: Mapping[str, Json] | None = None,
) -> dict[str, Asked]:
    """Each topic as a plain `match`, in turn, on one connection. `filters` are by topic."""
    headers = {"Content-Type": "application/json", "X-QD-Mode": mode}
    answers = {}
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        for topic, text in topics.items():
            body, started = MATCH.render(text), time.perf_counter()
            if filters:
                body = {"query": {"bool": {"must": body["query"], "filter": filters[topic]}}}
            connection.request("POST", f"/{index}/_search", json.dumps(body), headers)
            reply = connection.getresponse()
            hits = json.load(reply)["hits"]["hits"]
            difficulty = reply.getheader("X-QD-Difficulty")
            answers[topic] = Asked(
                [hit["_id"] for hit in hits],
                reply.getheader("X-QD-Route", "pass"),
                float(difficulty) if difficulty else None,
                reply.getheader("X-QD-Reason"),
                1000 * (time.perf_counter() - started),
            )
    return answers


def ask_calibrated(
    bench: Bench, url: str, index: str, modes: Sequence[str]
) -> dict[str, dict[str, Asked]]:
    """Answers by mode. Each third of the topics is asked after calibrating on the other two."""
    topics = [*bench.collections[index].topics.items()]
    whole = bench.calibrate(index, [text for _, text in topics])
    answers: dict[str, dict[str, Asked]] = {mode: {} for mode in modes}
    for fold in range(3):
        rows, inner = (
            [row for n, row in enumerate(each) if n % 3 != fold]
            for each in (whole.rows, whole.snapshot_rows)
        )
        Profiles(bench.settings).save(index, replace(whole, rows=rows, snapshot_rows=inner))
        time.sleep(RELOAD_SECONDS)
        for mode in modes:
            answers[mode] |= ask(url, index, dict(topics[fold::3]), mode)
    return answers


def ndcg(collection: Collection, run: Mapping[str, Iterable[str]]) -> np.ndarray:
    """nDCG@10 through ir_measures, in the order of the collection's topics."""
    scores = Scorer(collection.qrels).score(run)["nDCG@10"]
    return np.array([scores[topic] for topic in collection.topics])
