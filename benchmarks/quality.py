"""nDCG@10 through `qd serve`, beside the alternatives. No model has seen its collection."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from benchmarks.bench import (
    TEN,
    UNTOUCHED,
    Asked,
    Bench,
    Trainer,
    ask,
    bench,
    ndcg,
    parser,
    patient,
)
from benchmarks.peers import Peers, Run, min_max, reciprocal_rank
from benchmarks.prediction import difficulties, quality
from benchmarks.serving import serving
from qd_middleware.datasets.collection import Collection, load_collection
from qd_middleware.reporting.table import Table, print_tables

_MOST_UNTOUCHED = 400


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

    def grid(self, title: str) -> Table:
        columns = list(self.baselines)
        rows = [["BM25 (absolute)", *(f"{self.baselines[c].mean():.3f}" for c in columns)]]
        for system, figures in self.rows.items():
            gain, harmed, rescued = np.mean([[*vars(figures[c]).values()] for c in columns], 0)
            gains = [f"{figures[column].gain:+.1%}" for column in columns]
            rows.append([system, *gains, f"{gain:+.1%}", f"{harmed:.1%}", f"{rescued:.0%}"])
        return Table(title, ["System", *columns, "mean", "harmed", "rescued"], rows)


def measure(
    prepared: Bench, url: str, name: str, table: Scores, untouched: Scores
) -> dict[str, float]:
    """Adds the collection's columns, and returns the tau of each mode's difficulty."""
    collection = prepared.collections[name]
    answers = {
        mode: ask(url, name, collection.topics, mode)
        for mode in ("off", "auto", "always", "observe")
    }
    base, _, always = (
        table.add_asked(mode, name, collection, answers[mode]) for mode in ("off", "auto", "always")
    )
    rate, whole = table.rows["auto"][name].rescued, table.rows["always"][name]
    table.rows["random, at auto's rate"][name] = Figures(
        whole.gain * rate, whole.harmed * rate, rate
    )
    table.add("oracle", name, np.maximum(base, always), float(np.mean(always > base)))
    if name in UNTOUCHED:
        other = load_collection(prepared.folder / name, split=UNTOUCHED[name])
        other = replace(other, topics=dict(islice(other.topics.items(), _MOST_UNTOUCHED)))
        for mode in ("off", "auto", "always"):
            asked = ask(url, name, other.topics, mode)
            untouched.add_asked(mode, f"{name} {UNTOUCHED[name]}", other, asked)
    return {
        mode: quality(difficulties(answers[mode], collection.topics), base)[0]
        for mode in ("observe", "auto")
    }


def peer_runs(prepared: Bench, name: str, python: str | None) -> dict[str, Run]:
    peers = Peers(prepared, name)
    runs = {
        "hybrid, min-max": peers.hybrid(min_max),
        "hybrid, min-max, best passage": peers.hybrid(min_max, passages=True),
        "hybrid, RRF": peers.hybrid(reciprocal_rank),
        "RM3": peers.rm3(),
        "more_like_this": peers.more_like_this(),
        "fuzziness: AUTO": peers.fuzziness(),
    }
    return runs | ({"cross-encoder": peers.cross_encoder(python)} if python else {})


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--cross-encoder", metavar="PYTHON", help="an interpreter with torch and transformers"
    )
    chosen = options.parse_args()
    table, untouched = Scores(), Scores()
    with bench(chosen) as prepared:
        Trainer(prepared).install_held_out()
        with serving(prepared.upstream, state=prepared.state, config=patient(TEN)) as proxy:
            taus = [measure(prepared, proxy.url, name, table, untouched) for name in TEN]
        for name in TEN:
            for system, run in peer_runs(prepared, name, chosen.cross_encoder).items():
                table.add(system, name, ndcg(prepared.collections[name], run))
    report(table, untouched, taus)


def report(table: Scores, untouched: Scores, taus: list[dict[str, float]]) -> None:
    tau_rows = [
        [
            mode,
            *(f"{each[mode]:.2f}" for each in taus),
            f"{np.mean([each[mode] for each in taus]):.3f}",
        ]
        for mode in ("observe", "auto")
    ]
    print_tables(
        table.grid("Change in nDCG@10"),
        untouched.grid("Splits that took no part in the design"),
        Table("Kendall's tau of the difficulty", ["Mode", *TEN, "mean"], tau_rows),
    )
    print(f"Reasons given: {dict(table.reasons)}")


if __name__ == "__main__":
    main()
