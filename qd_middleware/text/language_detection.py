"""Which language some texts are in, and whether the embedder and the ranking model know it."""

from collections import Counter
from collections.abc import Sequence

from qd_middleware.text.frequencies import Frequencies
from qd_middleware.text.language import Language
from qd_middleware.text.languages import ENGLISH, LANGUAGES, OTHER
from qd_middleware.text.words import words

_LEAST_SHARE = 0.6
"""Of dictionary words. Prose with names and jargon has more, and another language far fewer."""
_DOCUMENTS, _WORDS_EACH, _CHARACTERS_EACH = 10, 20, 200
_DETECTED_CHARACTERS, _LEAST_LISTED = 1_000, 0.4


def detect_language(texts: Sequence[str]) -> Language:
    """The language in which the texts' words are likeliest. It reads every language's list."""
    # A language without spaces has few and long "words", so each counts by its letters.
    letters: Counter[str] = Counter()
    for text in texts:
        for word in filter(str.isalpha, words(text[:_DETECTED_CHARACTERS])):
            letters[word] += len(word)

    def fit(language: Language) -> tuple[float, float]:
        zipf = Frequencies(language.code or "", "small").zipf
        found = [(zipf(word), count) for word, count in letters.items()]
        return sum(z * count for z, count in found), sum(count for z, count in found if z)

    fits = {language: fit(language) for language in LANGUAGES.values() if language.code}
    best = max(fits, key=fits.__getitem__)
    if fits[best][1] >= _LEAST_LISTED * letters.total():
        return best
    return ENGLISH if all(map(str.isascii, letters)) else OTHER  # Such as names, or code.


def is_foreign(texts: Sequence[str], language: Language) -> bool:
    """Whether another language's stop words are far commoner in the texts. It reads no list."""
    counts = Counter(word for text in texts for word in words(text[:_DETECTED_CHARACTERS]))

    def found(stop_words: frozenset[str]) -> int:
        return sum(counts[word] for word in stop_words if len(word) > 1)

    others = (each.stop_words - language.stop_words for each in LANGUAGES.values())
    most = max(map(found, others))
    return most > 2 * found(language.stop_words) and most > counts.total() / 10


def dictionary_share(texts: Sequence[str], language: Language) -> float:
    """The share of the texts' opening words that the language's dictionary holds."""
    openings = (words(text[:_CHARACTERS_EACH])[:_WORDS_EACH] for text in texts)
    sample = [word for opening in openings for word in opening if len(word) > 2]
    return sum(map(language.dictionary.is_word, sample)) / max(len(sample), 1)


def readable(query: str, texts: Sequence[str], language: Language | None) -> bool:
    """False for part numbers. Given the index's language, also for hits that are not in English."""
    if not any(texts) or not any(word.isalpha() for word in words(query)):
        return False
    return language is None or dictionary_share(texts[:_DOCUMENTS], ENGLISH) >= _LEAST_SHARE
