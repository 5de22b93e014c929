"""Running a system on every judged topic, through the proxy's own pipeline."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from qd_middleware.cluster.template import Template, choose_template
from qd_middleware.config.settings import Settings
from qd_middleware.datasets.collection import Collection, quote_ids
from qd_middleware.datasets.runs import read_run
from qd_middleware.evaluation.lookup import Lookup, complete_hits
from qd_middleware.evaluation.report import Outcome
from qd_middleware.evaluation.systems import System
from qd_middleware.evaluation.trec import with_judged_ids
from qd_middleware.http.offline import checked, search_request
from qd_middleware.pipeline.factory import open_pipeline
from qd_middleware.pipeline.pipeline import Pipeline
from qd_middleware.routing.decision import Decision
from qd_middleware.util.concurrency import mapped
from qd_middleware.util.errors import QdError
from qd_middleware.util.json_types import Json

Answers = dict[str, tuple[list[str], Outcome]]
"""A system's ranking and outcome, by topic."""


@dataclass
class Runner:
    """Runs any number of systems on one collection, with the same depth and default settings."""

    settings: Settings
    collection: Collection
    template: Template | None
    depth: int
    concurrency: int
    advance: Callable[[int], object]
    notices: list[str] = field(default_factory=list)

    async def run(self, system: System, lookup: Lookup) -> Answers:
        if system.run:
            run = with_judged_ids(read_run(system.run), self.collection.qrels)
            if not run.keys() & self.collection.topics.keys():
                raise QdError(
                    f"{system.run}: its topics are {quote_ids(run)}, and the judged ones are "
                    f"{quote_ids(self.collection.topics)}."
                )
            self.advance(len(self.collection.topics))
            topics = self.collection.topics
            return {topic: (run.get(topic, [])[: self.depth], Outcome()) for topic in topics}
        page = await lookup.page(self.depth)
        if page["size"] < self.depth:
            self.notices.append(
                f'"{lookup.index}" has a max_result_window of {page["size"]:,}, so rankings end '
                f"there and not at {self.depth:,}. That lowers the measures that read deeper."
            )
        searches = await self.bodies(lookup, system.template)
        bodies = {topic: body | {"_source": True} | page for topic, body in searches.items()}
        settings = (system.settings or self.settings).naming(lookup.index)
        async with open_pipeline(settings, lookup.transport, offline=True) as pipeline:
            pipeline.check_mode(system.mode or "auto")
            answers = await self._answer_all(pipeline, system, lookup, bodies)
            self.notices += pipeline.notices
            about = pipeline.profiles.of(lookup.index).model.about
        if re.search(rf"(?<!\w){re.escape(self.collection.name)}(?!\w)", about):
            self.notices.append(
                f"The model knows this collection, and flatters queries it learnt from: {about}"
            )
        return answers

    async def bodies(self, lookup: Lookup, template: Template | None = None) -> dict[str, Json]:
        """Build each topic's search from the template, its `_rank_eval` request, or the default."""
        template = template or self.template
        requests = {} if template else self.collection.requests
        template = template or await choose_template(None, lookup.transport, lookup.index)
        topics = self.collection.topics.items()
        return {topic: requests.get(topic) or template.render(text) for topic, text in topics}

    async def _answer_all(
        self, pipeline: Pipeline, system: System, lookup: Lookup, bodies: dict[str, Json]
    ) -> Answers:
        async def answer(topic: str) -> tuple[list[str], Outcome]:
            try:
                found = await _answer(pipeline, system.mode, lookup, bodies[topic])
            except QdError as error:
                raise QdError(f'Topic "{topic}", system {system.name}: {error}') from error
            self.advance(1)
            return found

        return dict(zip(bodies, await mapped(answer, bodies, self.concurrency), strict=True))


async def _answer(
    pipeline: Pipeline, mode: str | None, lookup: Lookup, body: Json
) -> tuple[list[str], Outcome]:
    request = search_request(lookup.index, body)
    start = time.perf_counter()
    answer = await pipeline.answer(request, mode)
    latency_ms = 1000 * (time.perf_counter() - start)
    ranking = list(dict.fromkeys(map(lookup.id_of, complete_hits(checked(answer.reply)))))
    decision = answer.decisions[0] if answer.decisions else Decision()
    return ranking, Outcome(
        difficulty=decision.difficulty,
        label=decision.label,
        route=decision.route,
        reason=decision.reason,
        query=decision.query,
        notes=decision.notes,
        latency_ms=latency_ms,
        searches=decision.searches,
    )
