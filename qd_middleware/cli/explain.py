"""`qd explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from qd_middleware.cli import options
from qd_middleware.cli.options import load_settings, print_json, run_offline

if TYPE_CHECKING:
    from qd_middleware.pipeline.explanation import Explanation
    from qd_middleware.pipeline.pipeline import Pipeline


def explain(
    text: Annotated[str, typer.Argument(help="The query, as a user would type it.")],
    index: options.Index,
    mode: Annotated[
        str | None, typer.Option(help="As in X-QD-Mode: auto, observe, always or a strategy.")
    ] = None,
    template: options.TemplateFile = None,
    as_json: options.AsJson = False,
    upstream: options.UpstreamUrls = None,
    ca_file: options.CaFile = None,
    state: options.State = None,
    config: options.Config = None,
) -> None:
    """Show one query's predictors, class and route, and its results before and after."""
    from qd_middleware.cluster.template import choose_template
    from qd_middleware.http.offline import search_request
    from qd_middleware.pipeline import explanation

    async def job(pipeline: "Pipeline") -> "Explanation":
        if mode:
            pipeline.check_mode(mode)
        body = (await choose_template(template, pipeline.transport, index)).render(text)
        return await explanation.explain(pipeline, search_request(index, body), mode)

    found = run_offline(load_settings(config, state, upstream, ca_file, [index]), job)
    if as_json:
        hits = {"summary": found.summary, "before": found.before, "after": found.after}
        print_json(found.decision.summary() | {"predictors": found.predictors} | hits)
    else:
        _show(found)


def _show(found: "Explanation") -> None:
    from itertools import zip_longest
    from math import isnan

    from qd_middleware.reporting.table import Table, print_tables

    decision = found.decision
    facts = {
        "ambiguity": None if decision.ambiguity is None else f"{decision.ambiguity:.2f}",
        "difficulty": None if decision.difficulty is None else f"{decision.difficulty:.2f}",
        "class": decision.label,
        "route": ", ".join(decision.route) or "pass",
        "reason": decision.reason,
        "searched for": decision.query,
        **decision.notes,
    }
    cells = [f"{name} {value:.3g}" for name, value in found.predictors.items() if not isnan(value)]
    was = {hit.id: str(rank) for rank, hit in enumerate(found.before, 1)}
    before = [(str(n), hit.id, hit.snippet[:90]) for n, hit in enumerate(found.before, 1)]
    after = [
        (str(n), was.get(hit.id, "new"), hit.id, hit.snippet[:90])
        for n, hit in enumerate(found.after, 1)
    ]
    rows = list(zip_longest(*[iter(cells)] * 3, fillvalue=""))
    print_tables(
        Table("Predictors", ("", "", ""), rows, labels=3),
        Table("Decision", ("", ""), [(k, v) for k, v in facts.items() if v], found.summary, 2),
        Table("Before", ("rank", "id", "text"), before, "" if before else "No hits.", 3),
        *([Table("After", ("rank", "was", "id", "text"), after, labels=4)] * bool(decision.route)),
    )
