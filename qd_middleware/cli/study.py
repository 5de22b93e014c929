"""`qd study`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from qd_middleware.cli import options
from qd_middleware.cli.options import load_settings, print_json
from qd_middleware.util.errors import QdError

if TYPE_CHECKING:
    from qd_middleware.studies.report import Report


def study(
    collection: options.CollectionName = None,
    paper: Annotated[
        Literal["2005", "2019"] | None,
        typer.Option(help="2005 for correlations, 2019 for experiments 1 to 4. By default both."),
    ] = None,
    index: Annotated[
        str | None, typer.Option(metavar="NAME", help="Search and predict on this live index.")
    ] = None,
    topics: options.Topics = None,
    qrels: options.QrelsFile = None,
    run: Annotated[list[Path] | None, typer.Option(help="A TREC run file; repeat it.")] = None,
    scores: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[MEASURE=]FILE",
            help="Scores by topic: a table with a column for each system or measure, or the "
            "output of trec_eval -q. Repeat it.",
        ),
    ] = None,
    predictors: Annotated[
        list[Path] | None, typer.Option(help="A table with a column for each predictor.")
    ] = None,
    feature: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Use only this feature; repeat it.")
    ] = None,
    measure: Annotated[
        list[str] | None, typer.Option("--measure", "-m", help="An ir_measures measure; repeat it.")
    ] = None,
    system: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Use only this system; repeat it.")
    ] = None,
    per_system: Annotated[
        bool, typer.Option("--per-system", help="Study each system as well as their mean.")
    ] = False,
    method: Annotated[
        Literal["pearson", "spearman", "kendall"], typer.Option(help="The kind of correlation.")
    ] = "pearson",
    experiment: Annotated[
        list[int] | None, typer.Option(min=1, max=4, help="Run only this experiment; repeat it.")
    ] = None,
    definition: options.DefinitionTexts = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Five folds in place of leave-one-out.")
    ] = False,
    trees: Annotated[int, typer.Option(min=1, max=5000, help="Trees in each forest.")] = 50,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For folds and forests.")] = 0,
    exact: Annotated[
        bool, typer.Option("--exact", help="Take the index's statistics from term vectors.")
    ] = False,
    csv: Annotated[
        Path | None, typer.Option(help="Write each topic's features and scores.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Write the tables and plots as a page.")] = None,
    split: options.Split = "test",
    topic_field: options.TopicField = None,
    template: options.TemplateFile = None,
    id_field: options.IdField = None,
    upstream: options.UpstreamUrls = None,
    ca_file: options.CaFile = None,
    config: options.Config = None,
    state: options.State = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the two papers' experiments, on a live index or on files alone."""
    if not (index or run or scores):
        raise QdError("Say how well each topic was answered: give --index, --run or --scores.")
    if run and not (collection or qrels):
        raise QdError("A run needs judgments. Name a collection, or give --qrels.")
    if exact and not index:
        raise QdError("--exact reads term vectors, so it needs --index.")
    scores_files = [Path(each.rpartition("=")[2]) for each in scores or ()]
    given = [topics, qrels, *(run or ()), *(predictors or ()), *scores_files]
    for output in filter(None, (csv, html)):
        if output.resolve() in {path.resolve() for path in given if path}:
            raise QdError(f"{output} is one of the study's inputs. Give the output another name.")

    import asyncio

    from qd_middleware.cluster.template import Template
    from qd_middleware.datasets.collection import load_collection
    from qd_middleware.datasets.qrels import read_qrels
    from qd_middleware.datasets.topics import read_topics
    from qd_middleware.studies import exports
    from qd_middleware.studies.design import Design
    from qd_middleware.studies.live import observe
    from qd_middleware.studies.observations import Observations
    from qd_middleware.studies.report import run_study
    from qd_middleware.training.definitions import parse_definition
    from qd_middleware.util.files import write_atomically

    settings = load_settings(config, state, upstream, ca_file, [index] if index else [])
    design = Design(
        paper=paper,
        measures=measure or (),
        features=feature or (),
        experiments=experiment or (),
        definitions=tuple(map(parse_definition, definition or ())),
        method=method,
        each_system=per_system,
        leave_one_out=not quick,
        trees=trees,
        seed=seed,
        exact=exact,
    )
    observed = Observations()
    for path in predictors or ():
        observed.add_predictors(path)
    for each in scores or ():
        observed.add_scores(*design.scores_file(each))
    if collection or index or (run and topics):
        judged = load_collection(collection, None, topics, qrels, split, topic_field)
        observed.add_texts(judged.topics)
        observed.notices += judged.notices
        if run:
            observed.add_runs(run, judged.qrels, design.measures_to_compute())
        if index:
            body = Template.read(template) if template else None
            asyncio.run(observe(observed, design, settings, judged, index, body, id_field))
    elif topics:
        observed.add_texts(read_topics(topics, topic_field))
    elif run and qrels:
        observed.add_runs(run, read_qrels(qrels).qrels, design.measures_to_compute())
    if system:
        observed.keep_systems(system)
    report = run_study(design, observed)
    _show(report, per_system, as_json)
    if csv:
        exports.write_values(csv, report, observed, per_system)
    if html:
        write_atomically(html, exports.html(report, observed, per_system))


def _show(report: "Report", per_system: bool, as_json: bool) -> None:
    from qd_middleware.reporting.table import print_tables, printable
    from qd_middleware.studies.tables import classification_tables, correlation_tables

    if as_json:
        print_json(report)
    else:
        print_tables(*correlation_tables(report.correlations, per_system))
        print_tables(*classification_tables(report.classifications))
    for notice in report.notices:
        print(f"Note: {printable(notice)}", file=sys.stderr)
