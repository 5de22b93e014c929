"""A study's observations, taken from a live index."""

from qd_middleware.cluster.template import Template
from qd_middleware.config.settings import Settings
from qd_middleware.datasets.collection import Collection, without_leading_zeros
from qd_middleware.evaluation.lookup import Lookup
from qd_middleware.evaluation.measures import depth_needed
from qd_middleware.evaluation.runner import Runner
from qd_middleware.evaluation.systems import BASELINE
from qd_middleware.http.offline import RetryingTransport, search_request
from qd_middleware.http.upstream import Upstream
from qd_middleware.pipeline.factory import open_pipeline
from qd_middleware.predictors.catalogue import PREDICTORS
from qd_middleware.studies.design import Design
from qd_middleware.studies.observations import Observations, check_names
from qd_middleware.studies.term_vectors import TermVectors
from qd_middleware.studies.textbook import textbook_values
from qd_middleware.util.concurrency import AT_ONCE, mapped
from qd_middleware.util.errors import QdError
from qd_middleware.util.progress import counting


async def observe(
    observed: Observations,
    design: Design,
    settings: Settings,
    collection: Collection,
    index: str,
    template: Template | None = None,
    id_field: str | None = None,
) -> None:
    """Add the cluster's own ranking as a system, and the predictors as the proxy computes them."""
    measures = design.measures_to_compute()
    names = [name for name in design.predictors_to_compute() if name not in observed.predictors]
    check_names("feature", names, PREDICTORS)
    async with Upstream(settings.upstream) as upstream:
        lookup = Lookup(RetryingTransport(upstream), index, id_field)
        observed.notices += await lookup.check(collection.qrels)
        with counting("Searching", len(collection.topics)) as advance:
            runner = Runner(
                settings, collection, template, depth_needed(measures), AT_ONCE, advance
            )
            answers = await runner.run(BASELINE, lookup)
        run = {topic: ranking for topic, (ranking, _) in answers.items()}
        observed.add_rankings({index: run}, collection.qrels, measures)
        if names:
            await _predict(observed, names, runner, lookup, design.exact)


async def _predict(
    observed: Observations, names: list[str], runner: Runner, lookup: Lookup, exact: bool
) -> None:
    bodies = await runner.bodies(lookup)
    vectors = await TermVectors.of(lookup.transport, lookup.index) if exact else None
    async with open_pipeline(runner.settings, lookup.transport, offline=True) as pipeline:
        with counting("Predicting", len(bodies)) as advance:

            async def predict(topic: str) -> dict[str, float]:
                try:
                    case = await pipeline.case(search_request(lookup.index, bodies[topic]))
                    values = await (
                        textbook_values(case, vectors, names)
                        if vectors
                        else case.loader.predict(names)
                    )
                except QdError as error:
                    raise QdError(f'Topic "{topic}" has no predictors: {error}') from error
                advance(1)
                return values

            for topic, values in zip(bodies, await mapped(predict, bodies), strict=True):
                for name, value in values.items():
                    observed.predictors.setdefault(name, {})[without_leading_zeros(topic)] = value
        observed.notices += pipeline.notices
