"""What the reply to the caller's own request tells, at no cost to the cluster."""

from collections.abc import Iterator

import msgspec

from qd_middleware.dsl.replies import CallersResult, Hit, Hits, SideResult, parsed
from qd_middleware.dsl.search import TOP, TextSearch
from qd_middleware.http.messages import Reply
from qd_middleware.text.fields import field_values
from qd_middleware.util.errors import GiveUp
from qd_middleware.util.json_types import Json
from qd_middleware.util.reasons import Reason

_CHARACTERS_READ = 20_000
# The standard tokenizer keeps "node.js" whole, so a full stop ends a word only before a space.
_BEFORE_A_WORD, _AFTER_A_WORD = ' \n"(-/', (*' \n"),;!?-/', ". ", ": ")


class FirstPass:
    def __init__(self, search: TextSearch, result: CallersResult) -> None:
        self._search = search
        self._result = result
        self._hits = result.hits.hits
        self._sources: list[Json] = []
        self._texts: list[str] = []
        self.scores = [hit.score for hit in self._hits[:TOP] if hit.score is not None]
        self.matches = result.total if search.envelope.reply_holds_total else None
        """The number of hits before any `post_filter`, if the reply tells it."""

    @classmethod
    def of(cls, search: TextSearch, reply: Reply) -> "FirstPass | None":
        """None if the reply cannot be read. Raises `GiveUp` if it is an error, or partial."""
        if reply.status != 200:
            raise GiveUp(Reason.CLUSTER_ERROR)
        result = parsed(reply, CallersResult)
        if result and not result.complete:
            raise GiveUp(Reason.PARTIAL_RESULTS)
        return cls(search, result) if result else None

    def source(self, place: int) -> Json:
        for hit in self._hits[len(self._sources) : place + 1]:
            self._sources.append(msgspec.json.decode(hit.source) if hit.source else {})
        return self._sources[place]

    def top_hits(self) -> SideResult:
        """The top ten, as a probe would have found them."""
        hits = [
            Hit(hit.index, hit.id, hit.score, self.source(place))
            for place, hit in enumerate(self._hits[:TOP])
        ]
        return SideResult(shards=self._result.shards, hits=Hits(self._result.total, hits))

    def shows(self, phrase: str) -> bool:
        """Whether lower-case words stand in a searched field of a top hit. False proves nothing."""
        for text in self._searched_texts():
            at = 0
            while (at := text.find(phrase, at + 1)) > 0:
                if text[at - 1] in _BEFORE_A_WORD and text.startswith(
                    _AFTER_A_WORD, at + len(phrase)
                ):
                    return True
        return False

    def _searched_texts(self) -> Iterator[str]:
        """Each hit is decoded when it is reached, because a rare word is usually in the first."""
        yield from self._texts
        for place in range(len(self._texts), min(len(self._hits), TOP)):
            values = field_values(self.source(place), self._search.queries.fields)
            self._texts.append(f" {' | '.join(values)[:_CHARACTERS_READ].lower()} ")
            yield self._texts[-1]
