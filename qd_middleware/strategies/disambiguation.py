"""`disambiguation`: cluster the first pass into senses, then favour one or show them all.

After Chifu, Hristea, Mothe and Popescu (2015). The senses come from the caller's hits, not from
a dictionary: WordNet knows "jaguar" only as a cat.
"""

from collections.abc import Sequence
from urllib.parse import quote

import msgspec
import numpy as np
from numpy.typing import NDArray

from qd_middleware.predictors.evidence import Evidence, Floats, Need
from qd_middleware.rerank.clustering import Places, clusters
from qd_middleware.rerank.signals import cosines, standardised
from qd_middleware.routing.case import Case
from qd_middleware.routing.decision import Sense
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import Stage
from qd_middleware.text.terms import Terms

_MOST_WORDS = 3
"""A longer query carries its own context."""
_MOST_SENSES = 4
_CLUSTERED = 100
_EMBEDDED_SHARE = 0.8
_RULED_OUT = 1.0
"""A sense with this much less support than the best one is demoted."""
_TIED = 0.25
"""A sense this close to the best one is as likely. Between the two, the ranking stands."""
_PENALTY = 3.0
"""Standard deviations of score that a document loses for each unit of support it lacks."""
_LABEL_WORDS = 2
_LABEL_CANDIDATES = 8
_LONGEST_OFFER = 2000


class Disambiguation:
    name = "disambiguation"
    stage = Stage.FINAL
    offers_senses = True

    async def propose(self, case: Case) -> Proposal | None:
        if len((await case.evidence(Need.TEXT)).words) > _MOST_WORDS and not case.forced:
            return None
        evidence = await case.evidence(Need.POOL | Need.EMBEDDINGS)
        proposal = disambiguate(evidence, case.ranking, case.search.shown_text)
        if proposal and not case.search.envelope.wants_senses:
            return Proposal(proposal.note, ranking=proposal.ranking)
        return proposal


def disambiguate(evidence: Evidence, ranking: Floats, text: str) -> Proposal | None:
    """None when the pool is of one sense, or when none is tied with the best or ruled out."""
    terms = evidence.terms
    senses = _senses(evidence) if terms.query_columns else []
    if len(senses) < 2:
        return None
    held = terms.counts[:, terms.query_columns] > 0
    shortfalls = _shortfalls(evidence, held, senses)
    ranking, ruled_out = standardised(ranking), np.flatnonzero(shortfalls > _RULED_OUT)
    for at in ruled_out:
        # A document with every word of the query is wanted, wherever it was clustered.
        ranking[senses[at]] -= _PENALTY * shortfalls[at] * ~held[senses[at]].all(axis=1)
    left = [senses[at] for at in np.flatnonzero(shortfalls <= _TIED)]
    decided = len(left) == 1 or len(evidence.words) > _MOST_WORDS
    if decided and not len(ruled_out):
        return None
    labels = [_label(terms, held, sense, senses) for sense in left]
    found = f"The top hits fall into {len(senses)} senses"
    named = "; ".join(f'"{label}"' for label in labels)
    if decided:
        return Proposal(f"{found}, and the query's words support {named}.", ranking=ranking)
    choices = [
        Sense(label, f"{text.strip()} {label}", round(len(sense) / sum(map(len, senses)), 2))
        for label, sense in zip(labels, left, strict=True)
        if label
    ]
    return Proposal(
        f"{found}. Nothing decides between {named}, so each is shown near the top.",
        ranking=_spread(ranking, left, rounds=2 if len(evidence.words) == 1 else 1),
        senses=_offer(choices),
    )


def _senses(evidence: Evidence) -> list[Places]:
    """By embeddings where most are at hand, and otherwise by shared words."""
    places, embeddings = np.arange(min(len(evidence.scores), _CLUSTERED)), evidence.embeddings
    if embeddings and embeddings.known[places].mean() >= _EMBEDDED_SHARE:
        places = places[embeddings.known[places]]
        similarities = (embeddings.documents[places] @ embeddings.documents[places].T).astype(
            np.float64
        )
    else:
        similarities = evidence.terms.similarities[np.ix_(places, places)]
    return [places[cluster] for cluster in clusters(similarities, _MOST_SENSES)]


def _shortfalls(evidence: Evidence, held: NDArray[np.bool_], senses: Sequence[Places]) -> Floats:
    """How much less the query's words support each sense than the best one.

    A sense is supported when its documents hold the words together, when its best ones score
    well, and when they are close to the query in meaning.
    """
    if held.shape[1] < 2:
        return np.zeros(len(senses))

    def best_of_each(values: Floats) -> Floats:
        return np.array([np.sort(values[sense])[-3:].mean() for sense in senses])

    matched = held.sum(axis=1)
    together = matched == max(matched.max(), 2)
    support = np.log1p([together[sense].sum() for sense in senses])
    support = 0.6 * (support + best_of_each(standardised(evidence.scores)))
    if evidence.embeddings:
        closeness = standardised(cosines(evidence.embeddings))
        support = (support + best_of_each(closeness) + [closeness[s].mean() for s in senses]) / 2
    return np.asarray(support.max() - support)


def _spread(ranking: Floats, senses: Sequence[Places], rounds: int) -> Floats:
    """The senses take turns to put their best documents on top, the strongest first."""
    leaders = [sense[np.argsort(-ranking[sense], kind="stable")[:rounds]] for sense in senses]
    leaders.sort(key=lambda best: -ranking[best[0]])
    turns = np.array(leaders).T.ravel()
    spread = ranking.copy()
    spread[turns] = ranking.max() + np.arange(len(turns), 0, -1)
    return spread


def _label(terms: Terms, held: NDArray[np.bool_], sense: Places, senses: Sequence[Places]) -> str:
    """The words that most set a sense's documents apart.

    They occur together in its best matches, so that a follow-up finds hits under `operator: and`.
    """
    present = terms.counts > 0
    others = np.setdiff1d(np.concatenate(senses), sense)
    telling = present[sense].mean(axis=0) - 2 * present[others].mean(axis=0)
    telling[terms.query_columns] = 0
    matched = held[sense].sum(axis=1)
    rows = sense[matched == matched.max()]
    label: dict[int, str] = {}
    for _ in range(_LABEL_WORDS):
        merit = telling * present[rows].any(axis=0)
        best = [c for c in np.argsort(-merit, kind="stable")[:_LABEL_CANDIDATES] if merit[c] > 0]
        spelled = ((column, terms.spell([column])[0]) for column in best)
        column, word = next(((c, w) for c, w in spelled if w.isalpha() and len(w) > 2), (0, ""))
        if word:
            label[column] = word
            telling[column], rows = 0, rows[present[rows, column]]
    as_read = terms.columns[terms.rows == rows[0]].tolist()
    return " ".join(label[column] for column in sorted(label, key=as_read.index))


def _offer(choices: list[Sense]) -> tuple[Sense, ...]:
    """The largest senses that fit in a reply header. One choice is no choice."""
    choices = sorted(choices, key=lambda choice: -choice.share)
    while choices and len(quote(msgspec.json.encode(choices), safe="")) > _LONGEST_OFFER:
        choices.pop()
    return tuple(choices) if len(choices) > 1 else ()
