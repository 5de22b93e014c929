"""Reproduce both papers as far as public files allow, beside the published figures.

    python -m benchmarks.papers DATA [--part morphemes|2005|2019] [--quick]

DATA holds `trec/` and `lexicons/`; docs/papers.md lists the files.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from qd_middleware.datasets.delimited import read_delimited
from qd_middleware.datasets.qrels import read_qrels
from qd_middleware.datasets.topics import read_topics
from qd_middleware.predictors.linguistic import FEATURES
from qd_middleware.reporting.table import Table, print_tables
from qd_middleware.studies.correlation import Correlation, correlate
from qd_middleware.studies.design import Design
from qd_middleware.studies.observations import MEAN, Observations
from qd_middleware.studies.report import run_study
from qd_middleware.studies.tables import classification_tables, experiment_name, percent
from qd_middleware.text.english_words import STOP_WORDS
from qd_middleware.text.morphology import morphemes
from qd_middleware.text.words import words

# Mothe and Tanguy (2005), for precision: table 2, then table 3's SYNTDIST with its p-value.
PUBLISHED_2005 = {
    "trec3": ("-suffix -nbwords -conj", "-0.224 (0.117)"),
    "trec6": ("none", "+0.091 (0.528)"),
    "trec7": ("+pn -length -syntdist", "-0.234 (0.047)"),
}
# Table 4: SYNSETS against recall.
PUBLISHED_RECALL = {"trec6": "-0.354 (0.012)", "trec7": "-0.284 (0.045)"}
TOPICS = {"trec6": range(301, 351), "trec7": range(351, 401), "robust04": range(301, 701)}

# Mothe, Laporte and Chifu (2019), tables VIII and II, Robust with BM25: TPR and FP/(TP+FP).
PUBLISHED_2019 = {
    "1 percentile:25,50,75": (0.5926, 0.5429),
    "2 threshold:0": (0.3571, 0.7826),
    "2 threshold:0.1": (0.4909, 0.5714),
    "2 threshold:0.2": (0.5309, 0.5222),
    "3 gap:0.1,0.9": (0.8000, 0.1698),
    "3 gap:0.2,0.8": (0.6420, 0.2778),
    "3 gap:0.3,0.7": (0.6306, 0.2632),
    "4 combined:0@25": (0.3571, 0.7826),
    "4 combined:0.1@25": (0.4909, 0.5714),
    "4 combined:0.2@25": (0.5309, 0.5222),
}
# The paper's eight, less the two of IDF, which need the documents.
FEATURES_2019 = ("synset_max", "synset_mean", "QF_50", "WIG_5", "NQC_100", "Clarity_100")


def segmenter(data: Path) -> Iterator[Table]:
    table = read_delimited(data / "lexicons/morpholex-en/morpholex_en.tsv")
    counts = {row.cells[0].lower(): int(row.cells[1]) for row in table.rows}
    titles = read_topics(data / "trec/topics/titles.tsv").values()
    used = [word for title in titles for word in words(title) if word in counts]
    samples = {
        "Every occurrence": used,
        "Distinct words": set(used),
        "Distinct words, without function words": set(used) - STOP_WORDS,
    }
    rows = [
        (
            name,
            str(len(sample)),
            percent(fmean(len(morphemes(word)) == counts[word] for word in sample)),
            percent(fmean(abs(len(morphemes(word)) - counts[word]) <= 1 for word in sample)),
            percent(fmean(counts[word] == 1 for word in sample)),
        )
        for name, sample in samples.items()
    ]
    header = ("TREC title words", "Words", "Exact", "Within one", "Always answering 1")
    yield Table("Morpheme counts against MorphoLex-en", header, rows)


def paper_2005(data: Path) -> Iterator[Table]:
    titles = read_topics(data / "trec/topics/titles.tsv")
    rows = []
    for campaign in (*PUBLISHED_2005, "robust04"):
        observed = Observations(texts=titles)
        for measure, name in {"AP": "ap", "P@10": "p10"}.items():
            if (path := data / f"trec/per-topic/{campaign}_{name}.csv").exists():
                observed.add_scores(path, measure)
        significant, span = PUBLISHED_2005.get(campaign, ("-", "-"))
        for measure in observed.scores:
            found = _averaged(observed, measure)
            ours = (_significant(found), _figure(found["syntdist"]))
            rows.append((campaign, measure, significant, ours[0], span, ours[1]))
    header = (
        "Campaign",
        "Measure",
        "Significant, published",
        "Ours",
        "SYNTDIST, published",
        "Ours",
    )
    note = "Pearson's r (p). A star marks what stays significant after Holm's correction."
    yield Table("2005: precision, mean of the submitted runs", header, rows, note, labels=4)

    qrels = read_qrels(data / "trec/qrels/qrels.robust04.txt.gz").qrels
    rows = []
    for campaign, numbers in TOPICS.items():
        observed = Observations(texts=titles)
        judged = {topic: grades for topic, grades in qrels.items() if int(topic) in numbers}
        observed.add_runs(sorted(data.glob("trec/runs/robust04.*")), judged, ["R@100"])
        found = _averaged(observed, "R@100")
        published = PUBLISHED_RECALL.get(campaign, "-")
        rows.append((campaign, _significant(found), published, _figure(found["synsets"])))
    header = ("Topics", "Significant, ours", "SYNSETS, published", "Ours")
    yield Table("2005: R@100, mean of the Robust04 run files", header, rows, labels=2)


def paper_2019(data: Path, quick: bool) -> Iterator[Table]:
    observed = Observations(texts=read_topics(data / "trec/topics/titles.tsv"))
    observed.add_predictors(data / "trec/qpp/robust04_predictors.csv")
    qrels = read_qrels(data / "trec/qrels/qrels.robust04.txt.gz").qrels
    observed.add_runs([data / "trec/runs/robust04.cedr-bm25.run.gz"], qrels, ["P@10"])
    report = run_study(Design("2019", features=FEATURES_2019, leave_one_out=not quick), observed)
    yield from classification_tables(report.classifications)
    rows = [
        (
            experiment_name(each),
            percent(PUBLISHED_2019[experiment_name(each)][0]),
            percent(each.scorecard.true_positive_rate),
            percent(PUBLISHED_2019[experiment_name(each)][1]),
            percent(each.scorecard.false_discovery_rate),
        )
        for each in report.classifications
        if each.scorecard
    ]
    header = ("Experiment", "TPR, published", "Ours", "FDR, published", "Ours")
    yield Table("2019: Robust04, BM25, P@10", header, rows)


def _averaged(observed: Observations, measure: str) -> dict[str, Correlation]:
    found = correlate(observed, FEATURES, [measure])
    return {each.feature: each for each in found if each.system == MEAN}


def _significant(found: dict[str, Correlation]) -> str:
    names = [
        f"{'+' if each.coefficient > 0 else '-'}{name}{'*' * (each.corrected_p_value < 0.05)}"
        for name, each in found.items()
        if each.p_value is not None and each.p_value < 0.05
    ]
    return " ".join(names) or "none"


def _figure(found: Correlation) -> str:
    return f"{found.coefficient:+.3f} ({found.p_value:.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=("morphemes", "2005", "2019"))
    parser.add_argument("--quick", action="store_true", help="five folds, not leave-one-out")
    options = parser.parse_args()
    parts = {
        "morphemes": segmenter(options.data),
        "2005": paper_2005(options.data),
        "2019": paper_2019(options.data, options.quick),
    }
    for name, grids in parts.items():
        if options.part in (None, name):
            print_tables(*grids)


if __name__ == "__main__":
    main()
