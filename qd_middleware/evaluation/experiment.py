"""An A/B evaluation: run each system, score it, and compare it with the baseline."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack

import msgspec

from qd_middleware.cluster.template import Template
from qd_middleware.config.settings import Settings
from qd_middleware.datasets.collection import Collection
from qd_middleware.evaluation import analysis
from qd_middleware.evaluation.lookup import Lookup
from qd_middleware.evaluation.measures import DEFAULT_MEASURES, Scorer, depth_needed
from qd_middleware.evaluation.report import Behaviour, Outcome, QueryResult, Report
from qd_middleware.evaluation.runner import Answers, Runner
from qd_middleware.evaluation.significance import confidence_interval
from qd_middleware.evaluation.systems import ALWAYS, BASELINE, ROUTED, System
from qd_middleware.http.messages import Transport
from qd_middleware.http.offline import RetryingTransport
from qd_middleware.http.upstream import Upstream
from qd_middleware.util.errors import QdError

# A higher unjudged share suggests the wrong index, whose ids match only by chance. Collections with
# one relevant document for each query stay below it.
_SUSPICIOUSLY_UNJUDGED = 0.97


async def evaluate(
    settings: Settings,
    collection: Collection,
    index: str,
    *,
    systems: Sequence[System] = (),
    measures: Sequence[str] = DEFAULT_MEASURES,
    template: Template | None = None,
    id_field: str | None = None,
    depth: int | None = None,
    references: bool = True,
    snippets: bool = False,
    concurrency: int = 1,
    transport: Transport | None = None,
    advance: Callable[[int], object] = lambda count: None,
) -> Report:
    """Compare `baseline`, `routed` and `systems`. A system with either name replaces that one.

    `references` adds a run that rescues every query, for the reference routing rules. `snippets`
    fetches the text that the HTML report shows. `advance` is called for each query answered.
    """
    measures = list(dict.fromkeys(measures)) or list(DEFAULT_MEASURES)
    scorer = Scorer(collection.qrels, measures)
    evaluated = all_systems(systems, references)
    async with AsyncExitStack() as stack:
        transport = transport or RetryingTransport(
            await stack.enter_async_context(Upstream(settings.upstream))
        )
        depth = depth or max(analysis.TOP, depth_needed(measures))
        runner = Runner(settings, collection, template, depth, concurrency, advance)
        lookups = {s.name: Lookup(transport, s.index or index, id_field) for s in evaluated}
        for lookup in dict.fromkeys(lookups[each.name] for each in evaluated if not each.run):
            runner.notices += await lookup.check(collection.qrels)
        answers = {each.name: await runner.run(each, lookups[each.name]) for each in evaluated}
        texts: dict[str, str] = {}
        for name, answered in answers.items() if snippets else ():
            shown = {id for ids, _ in answered.values() for id in ids[: analysis.TOP]}
            texts |= await lookups[name].snippets(shown - texts.keys())
    compared = [system.name for system in all_systems(systems, references=False)[1:]]
    return _report(collection, index, measures, scorer, answers, compared, runner.notices, texts)


def all_systems(systems: Sequence[System], references: bool) -> list[System]:
    """Every system that an evaluation runs, the baseline first."""
    if len({system.name.lower() for system in systems}) < len(systems):
        raise QdError("Two systems have the same name. Give each its own, as in NAME:mode=always.")
    named = {system.name: system for system in (BASELINE, ROUTED, *systems)}
    routed = named["routed"]
    if references and not routed.run:
        always = System(ALWAYS.name, ALWAYS.mode, routed.settings, routed.template, routed.index)
        named.setdefault(always.name, always)
    return list(named.values())


def _report(
    collection: Collection,
    index: str,
    measures: list[str],
    scorer: Scorer,
    answers: dict[str, Answers],
    compared: list[str],
    notices: list[str],
    snippets: dict[str, str],
) -> Report:
    runs = {name: {t: each[t][0] for t in collection.topics} for name, each in answers.items()}
    if not any(any(run.values()) for run in runs.values()):
        raise QdError(f'No query found anything in "{index}". Check the fields in --template.')
    scores = {name: scorer.score(run) for name, run in runs.items()}

    def outcome(name: str, topic: str) -> Outcome:
        ranking, unscored = answers[name][topic]
        by_measure = {measure: scores[name][measure][topic] for measure in measures}
        return msgspec.structs.replace(unscored, scores=by_measure, hits=len(ranking))

    queries = [
        QueryResult(topic, text, {name: outcome(name, topic) for name in answers})
        for topic, text in collection.topics.items()
    ]
    shown, first = ["baseline", *compared], measures[0]
    values = {name: {m: list(scores[name][m].values()) for m in measures} for name in shown}
    behaviour = {
        name: analysis.behaviour([q.systems[name] for q in queries], runs[name], collection.qrels)
        for name in shown
    }
    predicting = [name for name in compared if any(q.systems[name].label for q in queries)]
    return Report(
        collection=collection.name,
        index=index,
        queries=len(queries),
        measures=measures,
        systems={n: {m: scorer.aggregate(m, values[n][m]) for m in measures} for n in shown},
        intervals={n: {m: confidence_interval(values[n][m]) for m in measures} for n in shown},
        comparisons=analysis.compare(queries, compared, measures),
        behaviour=behaviour,
        by_class=[g for name in predicting for g in analysis.by_class(queries, name, first)],
        by_strategy=[g for name in predicting for g in analysis.by_strategy(queries, name, first)],
        routing=analysis.reference_routing(queries, first) if "always" in answers else {},
        prediction_tau=analysis.prediction_tau(queries, first),
        notices=list(dict.fromkeys([*collection.notices, *notices, *_warnings(behaviour)])),
        per_query=queries,
        runs=runs,
        qrels=collection.qrels,
        snippets=snippets,
    )


def _warnings(behaviour: dict[str, Behaviour]) -> Iterator[str]:
    for name, each in behaviour.items():
        if each.unjudged is None:
            yield f"{name} found nothing for any query. Check the fields in its template."
        elif each.unjudged > _SUSPICIOUSLY_UNJUDGED:
            yield (
                f"{each.unjudged:.0%} of the top results of {name} are unjudged. Check that the "
                "topics, the qrels and the index belong together."
            )
    if not (routed := behaviour["routed"]).rescued and routed.searches:
        reasons = ", ".join(routed.reasons) or "the settings, or no query looked hard"
        yield f"routed rescued no query ({reasons})."
