"""How the documents may write one word, whatever stands beside it. Each is worked out once."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Protocol

import msgspec
from rapidfuzz.distance import OSA

from qd_middleware.strategies.corrections import (
    Change,
    Guess,
    Support,
    could_displace,
    is_real_word,
)
from qd_middleware.text.language import Language
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.memo import remembered
from qd_middleware.text.quantities import Quantity, quantities
from qd_middleware.text.typos import resembling
from qd_middleware.text.written_forms import TOKEN, is_spelt, key_of

SHORTEST = 3
"""No shorter word is respelled."""
WELL_KNOWN = 5
"""A word in more documents than this is taken for a typo only if it suits neither neighbour."""
_LONGEST_ENDING = 4
_MOST_RIVALS = 30


class KnownWords(Protocol):
    """An index's vocabulary, or a sample of its documents."""

    @property
    def complete(self) -> bool:
        """False for a sample, in which a word or a pair may be missing by chance."""

    def documents(self, word: str) -> float: ...

    def paired(self, first: str, second: str) -> float: ...

    def holds(self, form: str) -> bool: ...

    def written_as(self, key: str) -> dict[str, int]: ...

    def inflections(self, word: str) -> dict[str, int]: ...

    def near(self, word: str, edits: int = 2) -> Iterable[str]: ...

    def completions(self, letters: str) -> list[str]: ...


class Entry(msgspec.Struct, frozen=True, gc=False):
    documents: float
    """Those that hold the word in any inflection."""
    as_typed: int
    """Those that hold it in this very form."""
    notations: tuple[Guess, ...]


class Lexicon:
    """Its guesses have no place in a text yet."""

    def __init__(self, known: KnownWords, language: Language) -> None:
        self.known, self.language = known, language
        self.entry = remembered(self._entry)
        self.same_quantity = remembered(self._same_quantity)
        self.regroupings = remembered(self._regroupings)
        self.rivals = remembered(self._rivals)
        self.is_common = remembered(language.dictionary.is_common)
        self.is_real = remembered(partial(is_real_word, language=language))
        self._quantities = remembered(self._quantities_in)

    def same_key(self, written: str) -> dict[str, int]:
        """The forms that differ from this one only in accents and separators."""
        forms = self.known.written_as(key := key_of(written))
        return forms and {form: count for form, count in forms.items() if key_of(form) == key}

    def near(self, word: str, edits: int = 2) -> list[str]:
        """Roughly the words that it could be a typo of. Its own inflections are not."""
        stem = self.language.stem
        return [each for each in self.known.near(word, edits) if stem(each) != stem(word)]

    def _entry(self, word: str) -> Entry | None:
        """None for what is too short to respell, or is not spelt in letters."""
        if len(word) < SHORTEST or not is_spelt(word):
            return None
        forms = self.same_key(word)
        others: tuple[Guess, ...] = ()
        if len(forms) > (word in forms) and not self._is_accented_on_purpose(word):
            # Beside a word that the documents hold, "user's" and "on_line" are other words.
            alike = {form: n for form, n in forms.items() if _marks(form) == _marks(word)}
            others = tuple(notations(0, 0, word, alike if word in forms else forms))
        documents = self.known.documents(word)
        return Entry(documents, forms.get(word, 0), others)

    def _is_accented_on_purpose(self, word: str) -> bool:
        """Outside English, accents that make a word were meant: "jugó" is not "jugo"."""
        accented = word.isalpha() and word != key_of(word) and "ё" not in word
        return accented and self.language is not ENGLISH and self.language.dictionary.is_word(word)

    def _same_quantity(self, typed: str) -> tuple[Guess, ...]:
        """The other ways of writing a number with its unit, or some dimensions."""
        agreeing = {
            form: count
            for quantity in quantities(typed, self.language)
            for form, count in self.known.written_as(quantity.key).items()
            if any(map(quantity.agrees_with, self._quantities(form)))
        }
        return tuple(notations(0, 0, typed, agreeing))

    def _quantities_in(self, form: str) -> tuple[Quantity, ...]:
        return tuple(quantities(form, self.language))

    def _regroupings(self, word: str) -> tuple[Guess, ...]:
        """The word with spaces in it. If no document has it, also its inflections and its parts."""
        known, entry = self.known, self.entry(word)
        as_typed = Support(entry.as_typed if entry else 0)
        found = [
            (" ".join(parts), Change.NOTATION, min(known.paired(*pair) for pair in pairwise(parts)))
            for parts in self._splits(word, 3)
        ]
        if not as_typed.documents:
            for form, count in known.inflections(word).items():
                if abs(len(form) - len(word)) <= _LONGEST_ENDING:
                    found.append((form, Change.INFLECTION, count))
            for parts in self._parts(word):
                found.append((" ".join(parts), Change.PARTS, min(map(known.documents, parts))))
        return tuple(
            Guess(0, 0, word, text, change, as_typed, Support(documents))
            for text, change, documents in found
            if documents or change is Change.PARTS
        )

    def _rivals(self, word: str) -> tuple[tuple[str, int], ...]:
        """The words that it may be a typo of, each with the number of letters that differ."""
        if self.known.complete and self.is_real(word):  # It changes only by one slip.
            stem = self.language.stem
            close = resembling(word, [*self.known.near(word, 1)], edits=2, most=_MOST_RIVALS)
            close = [each for each in close if stem(each) != stem(word)]
        else:
            close = resembling(word, self.near(word), most=_MOST_RIVALS)
        rivals = [(each, OSA.distance(word, each)) for each in close]
        if (held := self.known.documents(word)) <= WELL_KNOWN:
            return tuple(rivals)
        # At best, each of a rival's documents has it beside both of the word's neighbours.
        best = {each: Support(n := self.known.documents(each), 2 * n) for each in close}
        return tuple(r for r in rivals if could_displace(Support(held), best[r[0]], r[1]))

    def _splits(self, word: str, most: int, links: Sequence[str] = ("",)) -> Iterator[list[str]]:
        """The ways to cut a word into two or more that the documents hold."""
        for cut in range(2, len(word) - 1):
            opening, rest = word[:cut], word[cut:]
            for link in links:
                if opening.endswith(link) and self._stands_alone(
                    first := opening.removesuffix(link)
                ):
                    if self._stands_alone(rest):
                        yield [first, rest]
                    if most > 2:
                        yield from ([first, *r] for r in self._splits(rest, most - 1, links))

    def _stands_alone(self, part: str) -> bool:
        return len(part) > 1 and part not in self.language.stop_words and self.known.holds(part)

    def _parts(self, word: str) -> Iterator[list[str]]:
        """The names in a dotted or snake name, and the words of a compound."""
        if not word.isalpha():
            for parts in (word.split("."), re.split(r"[._]+", word.strip("_"))):
                if len(parts) > 1 and all(parts):
                    yield parts
        elif (links := self.language.compound_links) and not self.language.has_negation(word):
            for parts in self._splits(word, 3, links):
                if min(map(len, parts)) > SHORTEST:
                    yield parts


def notations(start: int, end: int, typed: str, forms: dict[str, int]) -> Iterator[Guess]:
    """The commonest forms that the engine would split differently from the typed one."""
    counts: dict[tuple[str, ...], int] = {}
    commonest: dict[tuple[str, ...], str] = {}
    for form in sorted(forms, key=forms.__getitem__, reverse=True):
        tokens = tuple(TOKEN.findall(form))
        counts[tokens] = counts.get(tokens, 0) + forms[form]
        commonest.setdefault(tokens, form)
    as_typed = Support(counts.pop(tuple(TOKEN.findall(typed)), 0))
    for tokens, count in counts.items():
        # Without its mark, 6" would be any 6.
        if not (form := commonest[tokens]).endswith(('"', "'", "”", "’")):
            yield Guess(start, end, typed, form, Change.NOTATION, as_typed, Support(count))


def _marks(word: str) -> int:
    return sum(not letter.isalpha() for letter in word)
