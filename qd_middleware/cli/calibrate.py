"""`qd calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qd_middleware.cli import options
from qd_middleware.cli.options import load_settings, print_json, run_offline

if TYPE_CHECKING:
    from qd_middleware.pipeline.pipeline import Pipeline


def calibrate(
    index: options.Index,
    queries: Annotated[
        Path | None,
        typer.Option(help="A list or log of real queries. By default, drawn from the documents."),
    ] = None,
    sample: Annotated[int, typer.Option(min=20, help="The most queries to run.")] = 300,
    template: options.TemplateFile = None,
    as_json: options.AsJson = False,
    upstream: options.UpstreamUrls = None,
    ca_file: options.CaFile = None,
    state: options.State = None,
    config: options.Config = None,
) -> None:
    """Fit the model to an index, without judgments. Run `qd warm` first to make it quick."""
    from qd_middleware.cluster.document_count import document_count
    from qd_middleware.cluster.template import choose_template
    from qd_middleware.replay.log import query_texts
    from qd_middleware.training import calibration
    from qd_middleware.util.progress import counting

    given = calibration.sampled(query_texts(queries, index), sample) if queries else None

    async def job(pipeline: "Pipeline") -> dict[str, object]:
        await document_count(pipeline.transport, index)
        body = await choose_template(template, pipeline.transport, index)
        drawn = given is None
        texts = await calibration.drawn_queries(pipeline, index, sample) if given is None else given
        with counting("Calibrating", len(texts)) as advance:
            result = await calibration.calibrate(pipeline, index, body, texts, drawn, advance)
        return {
            "index": index,
            "queries": len(result.rows),
            "drawn": drawn,
            "embedder_suits": result.embedder_suits if pipeline.vectors else None,
            "path": str(pipeline.profiles.save(index, result)),
        }

    done = run_offline(load_settings(config, state, upstream, ca_file, [index]), job)
    if as_json:
        print_json(done)
        return
    source = "drawn from its documents" if done["drawn"] else f"from {queries}"
    print(f'Calibrated "{index}" on {done["queries"]} queries {source}. Saved {done["path"]}.')
    if done["embedder_suits"] is False:
        print(
            "The embedder cannot read this index, so its searches will not be reordered. "
            "For another language, name a model for it under [embedder] and calibrate again."
        )
    elif done["embedder_suits"]:
        print("The embedder suits this index.")
