"""`qd train`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qd_middleware.cli import options
from qd_middleware.cli.options import load_settings, print_json, run_offline

if TYPE_CHECKING:
    from qd_middleware.pipeline.pipeline import Pipeline


def train(
    index: options.Index,
    collection: options.CollectionName = None,
    definition: options.DefinitionText = "percentile:25,50,75",
    measure: Annotated[str, typer.Option(help="What difficulty is defined on.")] = "nDCG@10",
    predictors: Annotated[
        list[str] | None,
        typer.Option(help="The forest's inputs: names, or the groups default, 2019 and 2005."),
    ] = None,
    run: Annotated[
        list[Path] | None,
        typer.Option(help="A TREC run to average with the cluster's own ranking. Repeatable."),
    ] = None,
    corpus: options.Corpus = None,
    topics: options.Topics = None,
    qrels: options.QrelsFile = None,
    split: options.Split = "test",
    topic_field: options.TopicField = None,
    template: options.TemplateFile = None,
    as_json: options.AsJson = False,
    upstream: options.UpstreamUrls = None,
    ca_file: options.CaFile = None,
    state: options.State = None,
    config: options.Config = None,
) -> None:
    """Learn difficulty and routing from judgments. `qd serve` then uses the model."""
    from qd_middleware.cluster.template import Template
    from qd_middleware.datasets.collection import load_collection
    from qd_middleware.evaluation.systems import BASELINE, System
    from qd_middleware.reporting.table import print_tables
    from qd_middleware.strategies.registry import predictor_names
    from qd_middleware.studies.tables import confusion_table, scorecard_table
    from qd_middleware.training.definitions import parse_definition
    from qd_middleware.training.learning import Learned, chosen_predictors, learn
    from qd_middleware.util.progress import counting

    settings = load_settings(config, state, upstream, ca_file, [index])
    defined = parse_definition(definition)
    names = chosen_predictors(predictors or [], predictor_names(settings))
    judged = load_collection(collection, corpus, topics, qrels, split, topic_field)
    systems = [BASELINE, *(System(f"run{n}", run=path) for n, path in enumerate(run or []))]
    body = Template.read(template) if template else None

    async def job(pipeline: "Pipeline") -> tuple[Learned, Path]:
        with counting("Training", len(judged.topics) * (len(systems) + 1)) as advance:
            learned = await learn(
                pipeline, index, judged, defined, measure, names, systems, body, advance
            )
        return learned, pipeline.profiles.save(index, learned.model)

    learned, path = run_offline(settings, job)
    for notice in learned.notices:
        print(f"qd: {notice}", file=sys.stderr)
    if as_json:
        reordering = {"baseline": learned.ndcg_before, "always": learned.ndcg_after}
        facts = {"index": index, "queries": learned.queries, "definition": str(defined)}
        figures = {"cross_validated": learned.scorecard, "nDCG@10": reordering}
        print_json(facts | {"measure": measure, "predictors": names, "path": str(path)} | figures)
        return
    print_tables(
        scorecard_table("Difficulty, cross-validated", {str(defined): learned.scorecard}),
        confusion_table("Classes", learned.scorecard),
    )
    print(
        f"Reordering every query, cross-validated: nDCG@10 {learned.ndcg_before:.3f} to "
        f"{learned.ndcg_after:.3f}.\n{learned.model.about} Saved {path}."
    )
