"""nDCG@10 through `qd serve`, beside the alternatives. No model has seen its collection."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from benchmarks.bench import (
    BENCHMARK,
    EVERY,
    RELOAD_SECONDS,
    UNTOUCHED,
    Asked,
    Bench,
    Trainer,
    add_window,
    ask,
    ask_calibrated,
    bench,
    ndcg,
    parser,
)
from benchmarks.peers import Peers, Run
from benchmarks.serving import index_tables, serving
from qd_middleware.datasets.collection import Collection, load_collection
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.reporting.table import Table, print_tables

_DEFAULT = "auto, calibrated on queries"


@dataclass(frozen=True)
class Figures:
    gain: float
    harmed: float
    rescued: float


class Scores:
    def __init__(self) -> None:
        self.rows: dict[str, dict[str, Figures]] = defaultdict(dict)
        self.baselines: dict[str, np.ndarray] = {}
        self.reasons = Counter[str | None]()

    def add(self, system: str, column: str, scores: np.ndarray, rescued: float = 1.0) -> None:
        base = self.baselines[column]
        harmed = float(np.mean(scores - base < -0.1))
        self.rows[system][column] = Figures(scores.mean() / base.mean() - 1, harmed, rescued)

    def add_asked(
        self, system: str, column: str, collection: Collection, answers: dict[str, Asked]
    ) -> np.ndarray:
        scores = ndcg(collection, {topic: each.ids for topic, each in answers.items()})
        self.baselines.setdefault(column, scores)
        self.add(system, column, scores, np.mean([a.route != "pass" for a in answers.values()]))
        self.reasons.update(each.reason for each in answers.values())
        return scores

    def grid(self, title: str, columns: list[str], averaged: list[str]) -> Table:
        rows = [["BM25 (absolute)", *(f"{self.baselines[c].mean():.3f}" for c in columns)]]
        for system, figures in self.rows.items():
            gain, harmed, rescued = np.mean([[*vars(figures[c]).values()] for c in averaged], 0)
            gains = [f"{figures[column].gain:+.1%}" for column in columns]
            rows.append([system, *gains, f"{gain:+.1%}", f"{harmed:.1%}", f"{rescued:.0%}"])
        note = f"The last three columns are means over {', '.join(averaged)}."
        return Table(title, ["System", *columns, "mean", "harmed", "rescued"], rows, note)


def measure(prepared: Bench, trainer: Trainer, url: str, name: str, tables: list[Scores]) -> None:
    table, untouched = tables
    collection = prepared.collections[name]

    def row(system: str, mode: str) -> np.ndarray:
        return table.add_asked(system, name, collection, ask(url, name, collection.topics, mode))

    base = row("never", "off")
    for strategy in ("reformulation", "expansion", "semantic"):
        row(strategy, strategy)
    always = row("always", "always")
    row("auto, no calibration", "auto")
    Profiles(prepared.settings).save(name, trainer.drawn[name])
    time.sleep(RELOAD_SECONDS)
    row("auto, calibrated on documents", "auto")
    answers = ask_calibrated(prepared, url, name, ["auto"])["auto"]
    table.add_asked(_DEFAULT, name, collection, answers)

    rate, whole = table.rows[_DEFAULT][name].rescued, table.rows["always"][name]
    table.rows["random, at that rate"][name] = Figures(whole.gain * rate, whole.harmed * rate, rate)
    table.add("oracle", name, np.maximum(base, always), float(np.mean(always > base)))

    if name in UNTOUCHED:
        other = load_collection(prepared.folder / name, split=UNTOUCHED[name])
        for mode in ("off", "always", "auto"):
            answers = ask(url, name, other.topics, mode)
            untouched.add_asked(mode, f"{name} {UNTOUCHED[name]}", other, answers)


def peer_runs(prepared: Bench, name: str, python: str | None) -> dict[str, Run]:
    peers = Peers(prepared, name)
    runs = {
        "fuzziness: AUTO": peers.fuzziness(),
        "more_like_this": peers.more_like_this(),
        "RM3": peers.rm3(),
        "hybrid search": peers.hybrid(),
    }
    return runs | ({"cross-encoder": peers.cross_encoder(python)} if python else {})


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--cross-encoder", metavar="PYTHON", help="an interpreter with torch and transformers"
    )
    add_window(options)
    chosen = options.parse_args()
    table, untouched = tables = [Scores(), Scores()]
    with bench(chosen) as prepared:
        trainer = Trainer(prepared)
        for name in EVERY:
            prepared.install(name, trainer.model(without=name))
        prepared.settings = prepared.settings.with_every_index(window=chosen.window)
        config = index_tables(EVERY, chosen.window)
        with serving(prepared.upstream, state=prepared.state, config=config) as proxy:
            for name in EVERY:
                measure(prepared, trainer, proxy.url, name, tables)
        for name in EVERY:
            for system, run in peer_runs(prepared, name, chosen.cross_encoder).items():
                table.add(system, name, ndcg(prepared.collections[name], run))
    splits = list(untouched.baselines)
    print_tables(
        table.grid("Change in nDCG@10", list(EVERY), list(BENCHMARK)),
        untouched.grid("Splits that took no part in the design", splits, splits),
    )
    routed, at_random = (
        np.mean([table.rows[system][name].gain for name in BENCHMARK])
        for system in (_DEFAULT, "random, at that rate")
    )
    print(f"The router gains {routed / at_random:.2f} times what random routing does.")
    print(f"Reasons given: {dict(table.reasons)}")


if __name__ == "__main__":
    main()
