"""Letting a search that demands too many of its words do with fewer."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from qd_middleware.dsl.plan import Relaxation
from qd_middleware.dsl.search import TextSearch
from qd_middleware.embedding.embedder import unpack
from qd_middleware.http.offline import checked
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import Stage
from qd_middleware.strategies.widening import affordable, has_few_hits, protected_words
from qd_middleware.text.english_words import STOP_WORDS
from qd_middleware.text.language_detection import readable
from qd_middleware.text.languages import ENGLISH

_TRIAL_HITS = 20
_MOST_WEIGHED = 40
_SHORT_QUERY = 6
_JUDGED_HITS = 5
_LIFT = 10
"""Times the best text score: enough to outlast the usual boosts for recency or popularity."""


@dataclass(frozen=True)
class _Hit:
    score: float
    held: frozenset[str]
    """Which of the weighed words it matches."""


class Relaxing:
    name = "relaxation"
    stage = Stage.MATCHING

    async def propose(self, case: Case) -> Proposal | None:
        search = case.search
        if not search.query_text.conjunctive or not await has_few_hits(case):
            return None
        kept = _kept(case)
        optional = _distinct(
            [w.text for w in search.query_text.droppable_words if w.text not in kept]
        )
        # An identifier or a quoted phrase is reason enough to show a document.
        anchored = bool(search.query_text.exact_words)
        if not optional or (
            len(search.query_text.droppable_words) - len(kept) == 1 and not anchored
        ):
            return None

        widest = Relaxation(minimum=0 if anchored else 1, lift=0, kept=kept)
        relaxed = search.under(replace(search.plan, relaxation=widest))
        weighed = optional[: affordable(case, _MOST_WEIGHED)]
        hits, full = await _trial(case, relaxed, weighed), await case.matches()
        if len(hits) <= full:
            return None
        if not (full or anchored or await _sensible(case, relaxed, weighed, hits)):
            return None

        # Ask for as many words as the best hits have, so that a sort by price is not all noise.
        fewest = min(len(hit.held) for hit in hits)
        minimum = max(widest.minimum, min(fewest, math.ceil(len(optional) / 2)))
        lift = _LIFT * hits[0].score if full else 0.0
        note = (
            f"Hits as asked: {full}. Now {minimum} of the {len(optional)} ordinary words will do, "
            "and full matches come first."
        )
        return Proposal(note, relaxation=Relaxation(minimum, lift, kept))


def _kept(case: Case) -> tuple[str, ...]:
    """Protected words; and the numbers of a short query, which are sizes, models and years."""
    droppable = [word.text for word in case.search.query_text.droppable_words]
    protected, short = protected_words(case.settings), len(droppable) <= _SHORT_QUERY
    return tuple(word for word in droppable if word in protected or (short and word.isdigit()))


def _distinct(every: Sequence[str]) -> list[str]:
    return list({ENGLISH.stem(word): word for word in every if word not in STOP_WORDS}.values())


async def _trial(case: Case, relaxed: TextSearch, weighed: Sequence[str]) -> list[_Hit]:
    named = [
        {"constant_score": {"filter": relaxed.queries.words(word), "boost": 0, "_name": word}}
        for word in weighed
    ]
    query = {"bool": {"must": relaxed.queries.matches, "should": named}}
    size = max(_TRIAL_HITS, case.settings.few_hits)
    body = {"query": query, "size": size, "_source": False, "track_total_hits": False}
    hits = checked(await case.searcher.side.cluster.send(relaxed.envelope.side_request(body)))[
        "hits"
    ]["hits"]
    return [_Hit(h["_score"], frozenset(h.get("matched_queries", ())) & {*weighed}) for h in hits]


async def _sensible(
    case: Case, relaxed: TextSearch, weighed: Sequence[str], hits: Sequence[_Hit]
) -> bool:
    """Whether the best partial matches are about the query, or only share stray words with it."""
    shares = [len(hit.held) / len(weighed) for hit in hits]
    if max(shares) >= 2 / 3:
        return True
    if (cosine := await _best_cosine(case, relaxed)) is not None:
        return cosine + 0.3 * fmean(shares[:_JUDGED_HITS]) > 0.42
    size, frequencies = await case.searcher.size(), await case.searcher.frequencies(weighed)
    rarity = {
        w: math.log((size + 1) / (n + 0.5)) for w, n in zip(weighed, frequencies, strict=True)
    }
    held = sorted((sum(rarity[word] for word in hit.held) for hit in hits), reverse=True)
    # No document holds much of a long query, however well it answers it.
    return fmean(held[:_JUDGED_HITS]) / sum(rarity.values()) + 0.13 * math.log(len(weighed)) > 0.58


async def _best_cosine(case: Case, relaxed: TextSearch) -> float | None:
    """None where there is no embedder, or it cannot read these documents."""
    vectors_ = case.loader.sources.vectors
    if vectors_ is None or not case.loader.sources.profile.embedder_suits:
        return None
    texts = [
        t
        for t in await case.searcher.texts(
            relaxed.queries.matches, _JUDGED_HITS, (await case.loader.layout()).fields
        )
        if t
    ]
    if not readable(
        relaxed.plain_text, texts, case.language if vectors_.embedder.english_only else None
    ):
        return None
    query = await vectors_.query(relaxed.plain_text)
    deadline = case.budget.deadline
    halfway = None if deadline is None else (time.monotonic() + deadline) / 2
    vectors = [vector for vector in await vectors_.documents(texts, halfway) if vector]
    return float(np.max(unpack(vectors) @ query.vector)) if vectors else None
