"""`disambiguation`: cluster the hits into senses, show each on the first page, and name them.

After Chifu, Hristea, Mothe and Popescu (2015). The senses come from the caller's hits, not from
a dictionary: WordNet knows "jaguar" only as a cat.
"""

from collections.abc import Sequence
from urllib.parse import quote

import msgspec
import numpy as np

from qd_middleware.predictors.evidence import Evidence, Need
from qd_middleware.rerank.guard import Mask
from qd_middleware.rerank.labels import labels
from qd_middleware.rerank.senses import SMALLEST_SENSE, Places, Vectors, in_turn, senses_of
from qd_middleware.rerank.signals import standardised
from qd_middleware.routing.ambiguity import MOST_WORDS, full_matches
from qd_middleware.routing.case import Case
from qd_middleware.routing.decision import Sense
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import Stage

_MOST_CHOICES, _MOST_LABELLED = 6, 8
_SUPPORTED = 4
"""The standard deviations of score by which a context word lifts its sense."""
_LONGEST_OFFER = 2000
"""Bytes, so that the choices fit in a reply header."""


class Disambiguation:
    name = "disambiguation"
    stage = Stage.FINAL
    offers_senses = True

    async def propose(self, case: Case) -> Proposal | None:
        evidence = await case.evidence(Need.POOL)
        if len(evidence.words) > MOST_WORDS and not case.forced:
            return None
        vectors, known = await case.loader.pool_vectors() or _by_words(evidence)
        places = np.flatnonzero(known & full_matches(evidence))
        if len(places) < 2 * SMALLEST_SENSE:
            return _in_context(case, places, vectors, known) if case.forced else None
        every = [places[sense] for sense in senses_of(vectors[places])]
        senses = [sense for sense in every if len(sense) >= SMALLEST_SENSE]
        if len(senses) < 2:
            return None
        choices = await _choices(case, senses, len(places))
        note = f"The top hits fall into {len(senses)} senses"
        if not (case.ambiguous or case.forced):
            return Proposal(f"{note}, offered as choices.", senses=choices) if choices else None
        ranking = -len(places) - np.arange(len(evidence.scores), dtype=float)
        ranking[in_turn(every)] = -np.arange(len(places))
        note += ", which take turns, each led by its most typical hit."
        return Proposal(note, ranking=ranking + case.adjustment, senses=choices)


def _by_words(evidence: Evidence) -> tuple[Vectors, Mask]:
    """While vectors are cold, a hit is described by the hits whose words are like its own."""
    rows = evidence.terms.similarities.astype(np.float32)
    np.fill_diagonal(rows, rows.max(axis=1, initial=0))
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9), np.ones(len(rows), bool)


def _in_context(case: Case, full: Places, vectors: Vectors, known: Mask) -> Proposal | None:
    """Few hits hold every word, so the words single out a sense. Its other hits rise with them."""
    places = np.flatnonzero(known)
    if not len(full) or len(places) < 2 * SMALLEST_SENSE:
        return None
    ranking = standardised(case.ranking)
    for sense in (places[each] for each in senses_of(vectors[places])):
        ranking[sense] += _SUPPORTED * np.isin(full, sense).mean()
    return Proposal("The sense that the query's words support comes first.", ranking=ranking)


async def _choices(case: Case, senses: Sequence[Places], clustered: int) -> tuple[Sense, ...]:
    """The largest senses that have a label. One choice is no choice."""
    texts = [document.text for document in (await case.loader.pool()).documents]
    named = labels(case.loader.so_far, texts, senses[:_MOST_LABELLED])
    typed = case.search.shown_text.strip()
    choices = [
        Sense(label.text, " ".join([typed, *label.added]), round(len(sense) / clustered, 2))
        for label, sense in zip(named, senses, strict=False)
        if label
    ][:_MOST_CHOICES]
    while choices and len(quote(msgspec.json.encode(choices), safe="")) > _LONGEST_OFFER:
        choices.pop()
    return tuple(choices) if len(choices) > 1 else ()
