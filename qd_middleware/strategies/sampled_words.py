"""What stands in for the vocabulary of an index that has not been warmed.

The engines' suggesters would be simpler, but they read documents that the caller cannot see.
"""

import asyncio
import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from qd_middleware.dsl.syntax import Word
from qd_middleware.routing.case import Case
from qd_middleware.strategies.guessing import Spans
from qd_middleware.strategies.widening import affordable
from qd_middleware.text.language import Language
from qd_middleware.text.quantities import quantities
from qd_middleware.text.written_forms import MODEL_NUMBER, TOKEN, compound_forms, is_spelt, key_of
from qd_middleware.util.json_types import Json

_CONTEXT_HITS, _SIMILAR_HITS, _CONTEXT_WORDS, _EXPANSIONS, _PIECES = 20, 10, 20, 10, 60
_CHARACTERS_READ = 3_000
_MOST_SLIPPED, _LONGEST_SLIPPED = 2, 14
_UNSEEN = 0.5
"""The documents that a dictionary word is supposed to have until it is counted."""


class SampledWords:
    complete = False

    def __init__(self, texts: Sequence[str], language: Language) -> None:
        self.texts, self._language = texts, language
        self._words: Counter[str] = Counter()
        self._pairs: Counter[tuple[str, str]] = Counter()
        for text in texts:
            tokens = TOKEN.findall(text[:_CHARACTERS_READ].lower())
            self._words.update(set(tokens))
            self._pairs.update(set(pairwise(t for t in tokens if t not in language.stop_words)))
        self._keys: dict[str, Counter[str]] | None = None

    def documents(self, word: str) -> float:
        return self._words[word] or _UNSEEN * self._language.dictionary.is_word(word)

    def paired(self, first: str, second: str) -> float:
        return self._pairs[first, second]

    def holds(self, form: str) -> bool:
        return form in self._words

    def written_as(self, key: str) -> dict[str, int]:
        if self._keys is None:
            self._keys = {}
            for word, count in self._words.items():
                self._keys.setdefault(key_of(word), Counter())[word] = count
        found = Counter(self._keys.get(key, ()))
        if not key.isalpha():
            for text in self.texts:
                forms = compound_forms(text[:_CHARACTERS_READ].lower(), self._language)
                found.update({form for its_key, form in forms if its_key == key})
        return found

    def inflections(self, word: str) -> dict[str, int]:
        stem = self._language.stem
        alike = (each for each in self._words if each[:3] == word[:3])
        return {each: self._words[each] for each in alike if stem(each) == stem(word)}

    def near(self, word: str, edits: int = 2) -> Iterable[str]:
        seen = (
            each for each in self._words if each[:1] == word[:1] or abs(len(each) - len(word)) < 2
        )
        return sorted({*filter(is_spelt, seen), *self._language.dictionary.neighbours(word)})

    def completions(self, letters: str) -> list[str]:
        return sorted(word for word in self._words if word.startswith(letters))


async def lacking_spans(case: Case, spans: Spans) -> list[Word]:
    """The words, numbers and likely compounds that no document holds as they were typed."""
    language, first_pass = case.language, case.loader.first_pass
    places = [(each.start, each.end) for each in quantities(spans.lower, language)]
    places += [found.span() for found in MODEL_NUMBER.finditer(spans.lower)]
    content = [token for token in spans.tokens if token.text not in language.stop_words]
    for pair in pairwise(content):
        joined = pair[0].text + pair[1].text
        if spans.thorough and spans.adjoin(pair) and language.dictionary.is_word(joined):
            places.append((pair[0].start, pair[1].end))
    for token in content:
        trusted = not spans.thorough and language.dictionary.is_common(token.text)
        begun = token == spans.unfinished and language.dictionary.begins_a_word(token.text)
        if is_spelt(token.text) and not (trusted or begun):
            places.append((token.start, token.end))
    doubtful = [Word(spans.lower[start:end], start, end) for start, end in dict.fromkeys(places)]
    doubtful = [each for each in doubtful if not (first_pass and first_pass.shows(each.text))]
    doubtful, searcher = doubtful[: affordable(case, len(doubtful))], case.searcher.index_wide
    clauses = [
        searcher.queries.words(each.text, type="bool_prefix")
        if each == spans.unfinished
        else searcher.queries.written(each.text)
        for each in doubtful
    ]
    counts = await searcher.counts(clauses)
    return [each for each, count in zip(doubtful, counts, strict=True) if not count]


async def sample_around(case: Case, spans: Spans, lacking: Sequence[Word]) -> SampledWords:
    """The best hits for the other words, and hits with words like those that are lacking."""
    searcher, language = case.searcher.index_wide, case.language
    searched = [name.partition(".")[0] for name in searcher.queries.fields if "*" not in name]
    layout = await case.loader.layout()
    fields = list(dict.fromkeys([*layout.fields, *searched]))
    typed = [each.text for each in lacking]
    expansions = affordable(case, _EXPANSIONS, 2 * len(typed))
    pieces = list(
        dict.fromkeys(piece for each in lacking for piece in _pieces(spans, each, language))
    )
    fuzzy = searcher.queries.words(typed, True, fuzziness="AUTO", max_expansions=expansions)
    # On a cluster that forbids expensive queries, the fuzzy clause silently matches nothing.
    spelt = [word for word in typed if word.isalpha() and len(word) <= _LONGEST_SLIPPED]
    slips = sorted({slip for word in spelt[:_MOST_SLIPPED] for slip in _one_slip_from(word)})
    alike = [
        {"dis_max": {"queries": [fuzzy, searcher.queries.terms(slips, layout.search_fields)]}},
        searcher.queries.words(pieces[: affordable(case, _PIECES, 2)], True),
    ]
    query: Json = {"bool": {"must": {"bool": {"should": alike}}}}
    skipped = language.stop_words.union(typed)
    context = [token.text for token in spans.tokens if token.text not in skipped]
    if not context:
        return SampledWords(await searcher.texts(query, _CONTEXT_HITS, fields), language)
    query["bool"]["should"] = searcher.queries.words(context[: affordable(case, _CONTEXT_WORDS, 2)])
    nearby, similar = await asyncio.gather(
        searcher.texts(query["bool"]["should"], _CONTEXT_HITS, fields),
        searcher.texts(query, _SIMILAR_HITS, fields),
    )
    return SampledWords(list(dict.fromkeys([*similar, *nearby])), language)


def _one_slip_from(word: str) -> Iterator[str]:
    letters = {*string.ascii_lowercase, *word}
    for head, tail in ((word[:cut], word[cut:]) for cut in range(len(word) + 1)):
        yield from (head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:])
        yield from (head + letter + rest for letter in letters for rest in (tail, tail[1:]))


def _pieces(spans: Spans, span: Word, language: Language) -> list[str]:
    """What a document might hold if it joins or splits the span differently."""
    word, is_word = span.text, language.dictionary.is_word
    found = [key_of(word), *re.findall(r"\d+(?:\.\d+)?|[^\W\d]+", word)]
    for cut in range(3, len(word) - 2):
        if is_word(word[:cut]) or is_word(word[cut:]):
            found += [word[:cut], word[cut:]]
    pairs = (pair for pair in pairwise(spans.tokens) if span in pair)
    return found + [first.text + second.text for first, second in pairs]
