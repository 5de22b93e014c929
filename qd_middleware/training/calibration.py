"""Fitting a model to an index without judgments."""

import math
import random
from collections.abc import Callable, Iterable, Sequence

from qd_middleware.cluster.restrictions import search_as_allowed
from qd_middleware.cluster.template import Template
from qd_middleware.difficulty.model import Model, medians
from qd_middleware.difficulty.profile import Calibration
from qd_middleware.dsl.search import TOP
from qd_middleware.http.offline import checked, search_request
from qd_middleware.pipeline.pipeline import Pipeline
from qd_middleware.predictors.evidence import Need
from qd_middleware.text.fields import document_text
from qd_middleware.training.observation import Observation, observe
from qd_middleware.util.concurrency import mapped
from qd_middleware.util.errors import QdError

FEWEST_QUERIES = 20
_LEAST_AGREEMENT = 0.1
_DRAWN_LENGTHS = (2, 3, 4, 6, 8)


def sampled(texts: Iterable[str], count: int) -> list[str]:
    """A seeded, even sample of a stream of any length. Frequent queries stay frequent."""
    chance, kept = random.Random(0), list[str]()
    for seen, text in enumerate(texts):
        if seen < count:
            kept.append(text)
        elif (place := chance.randrange(seen + 1)) < count:
            kept[place] = text
    return kept


async def drawn_queries(pipeline: Pipeline, index: str, count: int) -> list[str]:
    """A few of the opening words of each of some documents, picked by a seeded random score."""
    fields = await pipeline.fields(index)
    shuffled = {"function_score": {"random_score": {"seed": 1, "field": "_seq_no"}}}
    body = {"query": shuffled, "size": min(count, 10_000), "_source": list(fields)}
    hits = (await search_as_allowed(pipeline.transport, index, body))[0]["hits"]["hits"]
    chance, queries = random.Random(0), []
    for hit in hits:
        opening = list(
            dict.fromkeys(
                pipeline.profiles.of(index).language.content_words(
                    document_text(hit.get("_source", {}), fields)
                )
            )
        )
        places = range(len(opening[:30]))
        if picked := chance.sample(places, min(chance.choice(_DRAWN_LENGTHS), len(places))):
            queries.append(" ".join(opening[place] for place in sorted(picked)))
    return queries


async def observe_all(
    pipeline: Pipeline,
    index: str,
    bodies: Iterable[dict[str, object]],
    predictors: Sequence[str],
    advance: Callable[[int], object] = lambda count: None,
) -> list[Observation | None]:
    """None for a search that the proxy would not inspect, or that the cluster refuses."""
    assessed: list[bool] = []

    async def attempt(body: dict[str, object]) -> Observation | None:
        request, observation = search_request(index, body), None
        try:
            observation = await observe(
                await pipeline.case(request, trusting=True), pipeline.router, predictors
            )
        except QdError as error:
            if len(assessed) == FEWEST_QUERIES - 1 and not any(assessed):
                checked(await pipeline.transport.send(request))
                raise QdError(f"None of the first searches could be assessed: {error}") from error
        assessed.append(observation is not None)
        advance(1)
        return observation

    return await mapped(attempt, bodies)


async def calibrate(
    pipeline: Pipeline,
    index: str,
    template: Template,
    texts: Sequence[str],
    drawn: bool,
    advance: Callable[[int], object] = lambda count: None,
) -> Calibration:
    model = pipeline.profiles.of(index).model
    # The cheap predictors that this model has no use for are kept for models to come.
    costly = Need.BACKGROUND | Need.FEEDBACK | Need.PARSE
    names = [
        name for name, predictor in pipeline.predictors.items() if not predictor.needs & costly
    ]
    observed = await observe_all(pipeline, index, map(template.render, texts), names, advance)
    observations = [each for each in observed if each]
    ranked = [each for each in observations if len(each.ids) > 1]
    if len([each for each in observations if each.ids]) < FEWEST_QUERIES:
        found = sum(bool(each.ids) for each in observations)
        way_out = "Give your own with --queries" if drawn else "Give more, or leave out --queries"
        raise QdError(
            f'Only {found} of {len(texts)} queries found anything in "{index}", and calibration '
            f"needs {FEWEST_QUERIES}. {way_out}."
        )
    rows = _rows(observations, model)
    inner = [each.snapshot for each in observations if each.snapshot]
    snapshot_rows = _rows(inner, model.snapshot) if model.snapshot and not drawn else []
    # An embedder that can read the index agrees somewhat with BM25 about which hits are better.
    read = [each for each in ranked if each.cosines is not None]
    suits = pipeline.vectors is None or (_agrees(read) and len(read) >= len(ranked) / 2)
    return Calibration(1, rows, drawn, suits, snapshot_rows)


def _agrees(observations: Sequence[Observation]) -> bool:
    """A correlation over a few hits, or of a few queries, is chance, and proves nothing."""
    telling = [each.values for each in observations if len(each.ids) >= TOP]
    agreement = medians(telling).get("agreement", 1)
    return len(telling) < FEWEST_QUERIES or agreement >= _LEAST_AGREEMENT


def _rows(observations: Sequence[Observation], model: Model) -> list[dict[str, float]]:
    return [
        {name: round(value, 6) for name, value in values.items() if math.isfinite(value)}
        for _, values in (each.rescued(model.ranking) for each in observations)
    ]
