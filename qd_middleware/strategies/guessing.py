"""The other ways in which the documents may write each span of a text. It takes no search."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from msgspec.structs import replace

from qd_middleware.dsl.query_text import QueryText
from qd_middleware.dsl.syntax import Word
from qd_middleware.strategies.corrections import Change, Guess, Support, could_displace
from qd_middleware.strategies.lexicon import SHORTEST, WELL_KNOWN, Entry, Lexicon, notations
from qd_middleware.text.quantities import quantities
from qd_middleware.text.typos import resembling, typo_cost
from qd_middleware.text.written_forms import LONGEST, MODEL_NUMBER, TOKEN, is_spelt

_MOST_TOKENS = 64
_SHORTEST_PREFIX = 5
SHORT_QUERY = 4
"""A text with more content words is a sentence."""
_LONGEST_ACRONYM, _LONG_NAME = 4, 8
_UNCOUNTED, _CLOSE = Support(0.5), 0.7
_ADDRESS = re.compile(
    r"://|@|^\W*(?:[/\\~]|www\.)|[^\W\d][/\\]\w.*[/\\.]\w|\\\w|\.(?:com|org|net|edu|gov|io)\b"
)
"""A path, a URL or an e-mail address."""
_BETWEEN_PARTS = (" ", "-")
_DIGIT = re.compile(r"[\d½¼¾⅛⅜⅝]")


@dataclass(frozen=True)
class Spans:
    """The parts of a text that may be respelled."""

    text: str
    lower: str
    """The same length, with all that must stay as typed blanked out."""
    tokens: Sequence[Word]
    unfinished: Word | None
    thorough: bool
    """False for a long `or` query, whose dictionary words are given the benefit of the doubt."""

    @classmethod
    def of(cls, query: QueryText, kept: Iterable[str], thorough: bool) -> "Spans":
        text, kept, pieces, place = query.text, set(kept), list[str](), 0
        for term in query.respellable:
            lower = term.text.lower()
            if len(lower) == term.end - term.start and (
                lower.isalnum() or not _ADDRESS.search(lower)
            ):
                pieces += _blanked(text[place : term.start]), lower
                place = term.end
        lower = "".join(pieces) + _blanked(text[place:])
        if kept:
            lower = TOKEN.sub(lambda m: "\0" * len(m[0]) if m[0] in kept else m[0], lower)
        tokens = [Word(m[0], *m.span()) for m in TOKEN.finditer(lower) if len(m[0]) <= LONGEST]
        return cls(text, lower, tokens[:_MOST_TOKENS], query.unfinished_word, thorough)

    def adjoin(self, run: Sequence[Word]) -> bool:
        return all(self.lower[a.end : b.start] in _BETWEEN_PARTS for a, b in pairwise(run))


class Guesser:
    """Every search comes through here, so a well-known word costs only a few look-ups."""

    def __init__(self, spans: Spans, lexicon: Lexicon) -> None:
        self.spans, self.lexicon = spans, lexicon
        self.known, self.language = lexicon.known, lexicon.language

    def guesses(self, doubted: Sequence[Word] | None = None) -> list[Guess]:
        """With `doubted`, no other word is looked at by itself."""
        spans, stop_words = self.spans, self.language.stop_words
        found: list[Guess] = []
        taken: list[tuple[int, int]] = []
        spelled = (token.text for token in spans.tokens)
        if _DIGIT.search(spans.lower) or not self.language.numbers.keys().isdisjoint(spelled):
            found, taken = self._numbers()
        content = [token for token in spans.tokens if token.text not in stop_words]
        texts = [None, *[token.text for token in content], None]
        for place, token in enumerate(content):
            if not (taken and _overlaps((token.start, token.end), taken)):
                found += self._joins(content[place : place + 3])
                wanted = doubted is None or any(
                    token.start <= each.start < token.end for each in doubted
                )
                if wanted and (entry := self.lexicon.entry(token.text)):
                    found += self._of_token(token, entry, texts[place], texts[place + 2])
        return found

    def _numbers(self) -> tuple[list[Guess], list[tuple[int, int]]]:
        """The guesses for quantities and model numbers, and the spans of the quantities."""
        lower, found, taken = self.spans.lower, list[Guess](), []
        for quantity in quantities(lower, self.language):
            start, end = quantity.start, quantity.end
            agreeing = self.lexicon.same_quantity(lower[start:end])
            found += [replace(guess, start=start, end=end) for guess in agreeing]
            taken.append((start, end))
        for model in MODEL_NUMBER.finditer(lower):
            if not _overlaps(model.span(), taken):
                found += self._model_numbers(*model.span())
        return found, taken

    def _model_numbers(self, start: int, end: int) -> Iterator[Guess]:
        typed = self.spans.lower[start:end]
        forms = self.lexicon.same_key(typed)
        parts = re.findall(r"\d+|[^\W\d]+", typed)
        if len(parts) > 1 and (spaced := min(self.known.paired(*p) for p in pairwise(parts))):
            forms.setdefault("-".join(parts), int(spaced))
        return notations(start, end, typed, forms)

    def _joins(self, run: Sequence[Word]) -> list[Guess]:
        found, joined = [], run[0].text
        for size, last in enumerate(run[1:], 2):
            if self.spans.lower[run[size - 2].end : last.start] not in _BETWEEN_PARTS:
                break
            joined += last.text
            if (forms := self.lexicon.same_key(joined)) and last != self.spans.unfinished:
                texts, start = [part.text for part in run[:size]], run[0].start
                if sum(text[0].isdigit() or text[-1].isdigit() for text in texts) > 1:
                    break
                typed = self.spans.lower[start : last.end]
                apart = Support(min(self.known.paired(*pair) for pair in pairwise(texts)))
                found += [
                    Guess(start, last.end, typed, form, Change.NOTATION, apart, Support(count))
                    for form, count in forms.items()
                    if form.isalnum()
                ]
        return found

    def _of_token(
        self, token: Word, entry: Entry, before: str | None, after: str | None
    ) -> list[Guess]:
        word, thorough = token.text, self.spans.thorough
        if token == self.spans.unfinished:
            begun = self.known.completions(word) or self.language.dictionary.begins_a_word(word)
            return [] if begun or len(word) == SHORTEST else self._typos(token, before, None)
        forms, trusted = entry.notations, not thorough and self.lexicon.is_common(word)
        if not trusted:
            forms += self.lexicon.regroupings(word)
        found = [replace(guess, start=token.start, end=token.end) for guess in forms]
        if entry.documents > WELL_KNOWN and (not thorough or self._suits(before, word, after)):
            return found
        return found if trusted and entry.documents else found + self._typos(token, before, after)

    def _suits(self, before: str | None, word: str, after: str | None) -> bool:
        paired = self.known.paired
        return bool((before and paired(before, word)) or (after and paired(word, after)))

    def _typos(self, token: Word, before: str | None, after: str | None) -> list[Guess]:
        word, known, language = token.text, self.known, self.language
        written = self.spans.text[token.start : token.end]
        if not language.code or word in language.negating_words or self._is_acronym(written):
            return []

        def support(text: str) -> Support:
            leading = known.paired(before, text) if before else 0
            return Support(
                known.documents(text), leading + (known.paired(text, after) if after else 0)
            )

        real = self.lexicon.is_real(word)
        if real and not (before or after):
            return []
        as_typed, rivals = support(word), self.lexicon.rivals(word)
        if real and known.complete:
            rivals = tuple(each for each in rivals if self._suits(before, each[0], after))
        if as_typed.documents > WELL_KNOWN:
            rivals = tuple(r for r in rivals if could_displace(as_typed, support(r[0]), r[1]))
        costs = {meant: typo_cost(word, meant) for meant, _ in rivals}
        if token == self.spans.unfinished and len(word) >= _SHORTEST_PREFIX:
            for meant, cost in self._completions(word):
                costs[meant] = min(cost, costs.get(meant, cost))
        if not (real or as_typed.documents or min(costs.values(), default=1) < 1):
            for meant in language.dictionary.neighbours(word):
                cost = typo_cost(word, meant)
                # A close word may be the analyzer's synonym, or be newer than the vocabulary.
                if meant != word and (known.documents(meant) or cost < _CLOSE):
                    costs.setdefault(meant, cost)
        if not costs:
            return []
        name = written.istitle() and not language.compound_links  # German nouns have capitals.
        sentence = sum(t.text not in language.stop_words for t in self.spans.tokens) > SHORT_QUERY
        start, end, found, context = token.start, token.end, [], (before, after, name, sentence)
        for meant, cost in costs.items():
            held = support(meant) if known.documents(meant) else _UNCOUNTED
            found.append(
                Guess(start, end, word, meant, Change.TYPO, as_typed, held, cost, *context)
            )
        return found

    def _completions(self, word: str) -> Iterator[tuple[str, float]]:
        """The words that begin nearly as this half-typed one does, each with the typo's cost."""
        near = self.lexicon.near(word)
        openings = {meant[: len(word) + more] for meant in near for more in (-1, 0, 1)}
        swapped = [word[:n] + word[n + 1] + word[n] + word[n + 2 :] for n in range(len(word) - 1)]
        for opening in (*resembling(word, sorted(openings), edits=2), *swapped):
            cost = typo_cost(word, opening)
            yield from (
                (meant, cost) for meant in self.known.completions(opening) if is_spelt(meant)
            )

    def _is_acronym(self, written: str) -> bool:
        """True of "PPARy" and "BPA", unless the user writes everything in capitals."""
        if written.isupper():
            return len(written) <= _LONGEST_ACRONYM or not self.spans.text.isupper()
        return not written[1:].islower() and len(written) < _LONG_NAME


def _blanked(text: str) -> str:
    return text if text in ("", " ") else re.sub("[^ ]", "\0", text)


def _overlaps(span: tuple[int, int], others: Iterable[tuple[int, int]]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)
