"""`meaning`: answering a search that finds nothing with the documents that are close in meaning."""

from collections.abc import Collection

from msgspec.structs import replace

from qd_middleware.dsl.plan import Pin, Plan
from qd_middleware.dsl.syntax import Role
from qd_middleware.routing.case import Case
from qd_middleware.routing.proposal import Proposal
from qd_middleware.routing.strategy import Stage
from qd_middleware.strategies.closeness import CLOSE, Closeness
from qd_middleware.strategies.widening import affordable, protected_words
from qd_middleware.text.words import words
from qd_middleware.util.json_types import Json

_MOST_NAMES = 12


class Meaning:
    name = "meaning"
    stage = Stage.MATCHING

    async def propose(self, case: Case) -> Proposal | None:
        search, snapshot = case.search, case.loader.sources.snapshot
        if not snapshot or search.plan.widens or await case.matches() or not _is_plain(case):
            return None
        # A word that the index does hold would make "cat food" a close answer to "dog food", so an
        # answer must then call the thing by another of its names. The check is index-wide, as
        # loosening's is, so that a facet returns what it counted.
        side, anywhere, names = case.searcher.side, case.searcher.index_wide.queries, None
        if await side.total(anywhere.words(case.loader.so_far.content_words)):
            names = case.language.dictionary.other_names(" ".join(words(search.text)))
            if not names or await side.total(anywhere.text):
                return None
        if not (similar := await _similar(case, names)):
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


async def _similar(case: Case, names: Collection[str] | None) -> tuple[Pin, ...]:
    """The close documents that this caller can see. With `names`, those that hold one."""
    if not (closeness := await Closeness.of(case)):
        return ()
    wanted: Json = {"match_all": {}}
    if names:
        written, most = case.searcher.index_wide.queries.written, affordable(case, _MOST_NAMES, 2)
        wanted = {"bool": {"should": [written(name, search_only=True) for name in [*names][:most]]}}
    found = await closeness.nearest(wanted)
    pins = [Pin(hit.index, hit.id, cosine) for hit, cosine in found if cosine and cosine >= CLOSE]
    clash = len({hit.id for hit, _ in found}) < len(found)
    return tuple(pin if clash else replace(pin, index=None) for pin in pins)
