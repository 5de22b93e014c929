"""`meaning`: answering a search that finds nothing with the documents that are close in meaning."""

from msgspec.structs import replace

from qd_middleware.dsl.plan import Pin, Plan
from qd_middleware.dsl.syntax import Role
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import Stage
from qd_middleware.snapshot.snapshot import Snapshot
from qd_middleware.strategies.widening import protected_words
from qd_middleware.text.fields import document_text
from qd_middleware.text.words import words

_NEAREST = 30
_CLOSE = 0.45
"""The least cosine of an answer. Over nine in ten queries from another subject fall short of it."""


class Meaning:
    name = "meaning"
    stage = Stage.MATCHING

    async def propose(self, case: Case) -> Proposal | None:
        search, snapshot = case.search, case.loader.sources.snapshot
        if not snapshot or search.plan.widens or await case.matches() or not _is_plain(case):
            return None
        # A word that the index does hold would make "cat food" a close answer to "dog food". The
        # check is index-wide, as loosening's is, so that a facet returns what it counted.
        side, anywhere = case.searcher.side, case.searcher.index_wide.queries
        if await side.total(anywhere.words(case.loader.so_far.content_words)):
            return None
        if not (similar := await _similar(case, snapshot)):
            return None
        if not await side.total(search.under(Plan(similar=similar)).queries.matches):
            return None
        return Proposal("No document has these words, so the closest ones answer.", similar=similar)


def _is_plain(case: Case) -> bool:
    """Whether the text is ordinary words only. Nothing may stand in for a name, code or phrase."""
    text, language = case.search.query_text, case.language
    typed = words(text.text)
    return (
        all(term.role is Role.LOOSE for term in text.wording.terms)
        and len(text.loose_words) == len(typed)
        and all(word.isalpha() and language.dictionary.is_word(word) for word in typed)
        and not language.stop_words.issuperset(typed)
        and protected_words(case.settings).isdisjoint(typed)
        and not language.has_negation(text.plain)
    )


async def _similar(case: Case, snapshot: Snapshot) -> tuple[Pin, ...]:
    """The close documents that this caller can see, with the text that the snapshot has of them."""
    if not (query := await case.loader.query()):
        return ()
    if not (nearest := snapshot.nearest(query.vector, None, _NEAREST)):
        return ()
    cosines = snapshot.entries(nearest).best_cosines(query).tolist()
    close = {a: cosine for a, cosine in zip(nearest, cosines, strict=True) if cosine >= _CLOSE}
    if not close:
        return ()
    fields, ids = snapshot.manifest.fields, [snapshot.name(address)[1] for address in close]
    body = {"query": {"ids": {"values": ids}}, "size": 2 * _NEAREST, "_source": list(fields)}
    hits = (await case.searcher.side.search(body)).hits.hits
    pins = [
        Pin(hit.index, hit.id, close[address])
        for hit in hits
        if (address := snapshot.find(hit.index, hit.id, document_text(hit.source, fields))) in close
    ]
    clash = len({hit.id for hit in hits}) < len(hits)
    return tuple(pin if clash else replace(pin, index=None) for pin in pins)
