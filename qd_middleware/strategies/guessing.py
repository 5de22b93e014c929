"""The other ways in which the documents may write each span of a text. It takes no search."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

from qd_middleware.dsl.query_text import QueryText
from qd_middleware.dsl.syntax import Word
from qd_middleware.strategies.corrections import Change, Guess, Support, is_real_word
from qd_middleware.text.language import Language
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.quantities import quantities
from qd_middleware.text.typos import resembling, typo_cost
from qd_middleware.text.written_forms import LONGEST, MODEL_NUMBER, TOKEN, is_spelt, key_of

_MOST_TOKENS = 64
_SHORTEST, _SHORTEST_PREFIX = 3, 5
_LONGEST_ACRONYM, _LONG_NAME = 4, 8
_LONGEST_ENDING = 4
_WELL_KNOWN = 5
"""A word in more documents than this is taken for a typo only if it suits neither neighbour."""
_UNCOUNTED, _CLOSE = Support(0.5), 0.7
_ADDRESS = re.compile(
    r"://|@|^\W*(?:[/\\~]|www\.)|[^\W\d][/\\]\w.*[/\\.]\w|\\\w|\.(?:com|org|net|edu|gov|io)\b"
)
"""A path, a URL or an e-mail address."""


class KnownWords(Protocol):
    """An index's vocabulary, or a sample of its documents."""

    def documents(self, word: str) -> float: ...

    def paired(self, first: str, second: str) -> float: ...

    def written_as(self, key: str) -> dict[str, int]: ...

    def inflections(self, word: str) -> dict[str, int]: ...

    def near(self, word: str) -> Iterable[str]: ...

    def completions(self, letters: str) -> list[str]: ...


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
        text, kept = query.text, set(kept)
        letters = [" " if letter == " " else "\0" for letter in text]
        for term in query.respellable:
            lower = term.text.lower()
            if len(lower) == term.end - term.start and not _ADDRESS.search(lower):
                letters[term.start : term.end] = lower
        lower = TOKEN.sub(lambda m: "\0" * len(m[0]) if m[0] in kept else m[0], "".join(letters))
        tokens = [Word(m[0], *m.span()) for m in TOKEN.finditer(lower) if len(m[0]) <= LONGEST]
        return cls(text, lower, tokens[:_MOST_TOKENS], query.unfinished_word, thorough)

    def adjoin(self, run: Sequence[Word]) -> bool:
        return all(self.lower[a.end : b.start] in (" ", "-") for a, b in pairwise(run))


@dataclass(frozen=True)
class Guesser:
    spans: Spans
    known: KnownWords
    language: Language

    def guesses(self) -> Iterator[Guess]:
        numbered = list(quantities(self.spans.lower, self.language))
        for quantity in numbered:
            forms = self.known.written_as(quantity.key)
            agreeing = {
                form: count
                for form, count in forms.items()
                if any(map(quantity.agrees_with, quantities(form, self.language)))
            }
            yield from self._notations(quantity.start, quantity.end, agreeing)
        taken = [(each.start, each.end) for each in numbered]
        for model in MODEL_NUMBER.finditer(self.spans.lower):
            if not _overlaps(model.span(), taken):
                yield from self._model_numbers(*model.span())
        stop_words = self.language.stop_words
        content = [token for token in self.spans.tokens if token.text not in stop_words]
        for place, token in enumerate(content):
            if not _overlaps((token.start, token.end), taken):
                before = content[place - 1].text if place else None
                after = content[place + 1].text if place + 1 < len(content) else None
                yield from self._joins(content[place : place + 3])
                yield from self._of_token(token, before, after)

    def _notations(self, start: int, end: int, forms: dict[str, int]) -> Iterator[Guess]:
        """The commonest forms that the engine would split differently from the typed one."""
        typed = self.spans.lower[start:end]
        counts: dict[tuple[str, ...], int] = {}
        commonest: dict[tuple[str, ...], str] = {}
        for form in sorted(forms, key=forms.__getitem__, reverse=True):
            tokens = tuple(TOKEN.findall(form))
            counts[tokens] = counts.get(tokens, 0) + forms[form]
            commonest.setdefault(tokens, form)
        as_typed = Support(counts.pop(tuple(TOKEN.findall(typed)), 0))
        for tokens, count in counts.items():
            # Without its mark, 6" would be any 6.
            if not commonest[tokens].endswith(('"', "'", "”", "’")):
                form = commonest[tokens]
                yield Guess(start, end, typed, form, Change.NOTATION, as_typed, Support(count))

    def _same_key(self, written: str) -> dict[str, int]:
        key = key_of(written)
        return {form: n for form, n in self.known.written_as(key).items() if key_of(form) == key}

    def _model_numbers(self, start: int, end: int) -> Iterator[Guess]:
        typed = self.spans.lower[start:end]
        forms = self._same_key(typed)
        parts = re.findall(r"\d+|[^\W\d]+", typed)
        if len(parts) > 1 and (spaced := min(self.known.paired(*p) for p in pairwise(parts))):
            forms.setdefault("-".join(parts), int(spaced))
        yield from self._notations(start, end, forms)

    def _joins(self, run: Sequence[Word]) -> Iterator[Guess]:
        for parts in (run[:size] for size in range(2, len(run) + 1)):
            texts = [part.text for part in parts]
            numbers = sum(text[0].isdigit() or text[-1].isdigit() for text in texts)
            if numbers > 1 or not self.spans.adjoin(parts) or parts[-1] == self.spans.unfinished:
                return
            start, end = parts[0].start, parts[-1].end
            typed = self.spans.lower[start:end]
            for form, count in self._same_key("".join(texts)).items():
                if form.isalnum():
                    apart = Support(min(self.known.paired(*pair) for pair in pairwise(texts)))
                    yield Guess(start, end, typed, form, Change.NOTATION, apart, Support(count))

    def _of_token(self, token: Word, before: str | None, after: str | None) -> Iterator[Guess]:
        word, known, dictionary = token.text, self.known, self.language.dictionary
        if not is_spelt(word) or len(word) < _SHORTEST:
            return
        if token == self.spans.unfinished:
            if not (known.completions(word) or dictionary.begins_a_word(word)):
                yield from self._typos(token, before, None) if len(word) > _SHORTEST else ()
            return
        forms = self._same_key(word)
        # Beside a word that the documents hold, "user's" and "on_line" are other words.
        alike = {form: n for form, n in forms.items() if _marks(form) == _marks(word)}
        # Outside English, accents that make a word were typed on purpose: "jugó" is not "jugo".
        accented = word.isalpha() and word != key_of(word) and "ё" not in word
        if self.language is ENGLISH or not (accented and dictionary.is_word(word)):
            yield from self._notations(token.start, token.end, alike if word in forms else forms)
        as_typed = Support(forms.get(word, 0))
        if not self.spans.thorough and dictionary.is_common(word):
            yield from () if known.documents(word) else self._typos(token, before, after)
            return

        def guess(text: str, change: Change, documents: float) -> Guess:
            return Guess(token.start, token.end, word, text, change, as_typed, Support(documents))

        for parts in self._splits(word, 3):
            if documents := min(known.paired(*pair) for pair in pairwise(parts)):
                yield guess(" ".join(parts), Change.NOTATION, documents)
        if not as_typed.documents:
            for form, count in known.inflections(word).items():
                if abs(len(form) - len(word)) <= _LONGEST_ENDING:
                    yield guess(form, Change.INFLECTION, count)
            for parts in self._parts(word):
                yield guess(" ".join(parts), Change.PARTS, min(map(known.documents, parts)))
        yield from self._typos(token, before, after)

    def _splits(self, word: str, most: int, links: Sequence[str] = ("",)) -> Iterator[list[str]]:
        """The ways to cut a word into two or more that the documents hold."""
        for cut in range(2, len(word) - 1):
            for first in {word[:cut].removesuffix(link) for link in links}:
                if self._stands_alone(first):
                    if self._stands_alone(word[cut:]):
                        yield [first, word[cut:]]
                    if most > 2:
                        yield from ([first, *r] for r in self._splits(word[cut:], most - 1, links))

    def _stands_alone(self, part: str) -> bool:
        if len(part) < 2 or part in self.language.stop_words:
            return False
        return part in self.known.written_as(key_of(part))

    def _parts(self, word: str) -> Iterator[list[str]]:
        """The names in a dotted or snake name, and the words of a compound."""
        if not word.isalpha():
            for parts in (word.split("."), re.split(r"[._]+", word.strip("_"))):
                if len(parts) > 1 and all(parts):
                    yield parts
        elif (links := self.language.compound_links) and not self.language.has_negation(word):
            for parts in self._splits(word, 3, links):
                if min(map(len, parts)) > _SHORTEST:
                    yield parts

    def _typos(self, token: Word, before: str | None, after: str | None) -> Iterator[Guess]:
        word, known, language = token.text, self.known, self.language
        written = self.spans.text[token.start : token.end]
        if not language.code or word in language.negating_words or self._is_acronym(written):
            return

        def support(text: str) -> Support:
            pairs = [(a, b) for a, b in ((before, text), (text, after)) if a and b]
            return Support(known.documents(text), sum(known.paired(*pair) for pair in pairs))

        as_typed, real = support(word), is_real_word(word, language)
        if real and not (before or after):
            return
        if as_typed.documents > _WELL_KNOWN and (as_typed.paired or not self.spans.thorough):
            return
        near = [each for each in known.near(word) if language.stem(each) != language.stem(word)]
        costs = {meant: typo_cost(word, meant) for meant in resembling(word, near, most=30)}
        if token == self.spans.unfinished and len(word) >= _SHORTEST_PREFIX:
            openings = {meant[: len(word) + more] for meant in near for more in (-1, 0, 1)}
            swapped = [
                word[:n] + word[n + 1] + word[n] + word[n + 2 :] for n in range(len(word) - 1)
            ]
            for opening in (*resembling(word, sorted(openings), edits=2), *swapped):
                cost = typo_cost(word, opening)
                for meant in filter(is_spelt, known.completions(opening)):
                    costs[meant] = min(cost, costs.get(meant, cost))
        if not (real or as_typed.documents or min(costs.values(), default=1) < 1):
            for meant in language.dictionary.neighbours(word):
                cost = typo_cost(word, meant)
                # A close word may be the analyzer's synonym, or be newer than the vocabulary.
                if meant != word and (known.documents(meant) or cost < _CLOSE):
                    costs.setdefault(meant, cost)
        name = written.istitle() and not language.compound_links  # German nouns have capitals.
        for meant, cost in costs.items():
            counts = as_typed, support(meant) if known.documents(meant) else _UNCOUNTED
            yield Guess(
                token.start, token.end, word, meant, Change.TYPO, *counts, cost, before, after, name
            )

    def _is_acronym(self, written: str) -> bool:
        """True of "PPARy" and "BPA", unless the user writes everything in capitals."""
        if written.isupper():
            return len(written) <= _LONGEST_ACRONYM or not self.spans.text.isupper()
        return not written[1:].islower() and len(written) < _LONG_NAME


def _marks(word: str) -> int:
    return sum(not letter.isalpha() for letter in word)


def _overlaps(span: tuple[int, int], others: Iterable[tuple[int, int]]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)
