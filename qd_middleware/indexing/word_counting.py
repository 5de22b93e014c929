"""Counting an index's words into its vocabulary."""

import logging
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, pairwise, starmap
from pathlib import Path

import numpy as np
from elasticsearch import ApiError, Elasticsearch, TransportError
from numpy.typing import NDArray

from qd_middleware.config.settings import IndexSettings, Settings
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.http.offline import client
from qd_middleware.text.language import Language
from qd_middleware.text.language_detection import detect_language
from qd_middleware.text.languages import ENGLISH, LANGUAGES
from qd_middleware.text.vocabulary import Vocabulary, pair_code, stem_code, write_vocabulary
from qd_middleware.text.written_forms import LONGEST, TOKEN, compound_forms, key_of

_log = logging.getLogger(__name__)

_LANGUAGE_SAMPLE = 500
_MOST_FORMS, _MOST_TERMS = 400_000, 8_000_000
"""Beyond these the rarest are forgotten, which bounds the memory and the file."""
_TERMS_A_MERGE = 4_000_000
_INFLECTIONS_TRIED = 15

Inflections = Sequence[tuple[str, str]]
Terms = tuple[NDArray[np.uint64], NDArray[np.uint32]]


def warm_vocabulary(settings: Settings, index: str, texts: Iterable[str]) -> None:
    named = settings.index.get(settings.entry_for(index) or "", IndexSettings()).language
    profiles = Profiles(settings)
    fields = layout.fields if (layout := profiles.layout(index)) else ()

    def stemmed_fields(inflections: Inflections) -> tuple[str, ...]:
        with client(settings.upstream) as cluster:
            return tuple(field for field in fields if _stems(cluster, index, field, inflections))

    language = save_vocabulary(profiles.path(index, Vocabulary), texts, named, stemmed_fields)
    if language is not ENGLISH and settings.embedder.reads_only_english:
        _log.warning(
            'The language of "%s" is %s, and the embedder reads only English. To rank by meaning, '
            'set embedder.model = "multilingual".',
            index,
            language.name,
        )


def save_vocabulary(
    path: Path,
    texts: Iterable[str],
    named: str | None,
    stemmed_fields: Callable[[Inflections], tuple[str, ...]],
) -> Language:
    """Returns the language, which is detected unless it is named."""
    remaining = filter(None, texts)
    sample = list(islice(remaining, _LANGUAGE_SAMPLE))
    language = LANGUAGES[named] if named else detect_language(sample)
    code = lru_cache(_MOST_FORMS)(lambda word: stem_code(word, language))
    key = lru_cache(_MOST_FORMS)(key_of)

    forms: Counter[tuple[str, str]] = Counter()
    terms: Terms = np.zeros(0, np.uint64), np.zeros(0, np.uint32)
    waiting, documents = array("Q"), 0
    for text in map(str.lower, chain(sample, remaining)):
        tokens = [token for token in TOKEN.findall(text) if len(token) <= LONGEST]
        compounds = {(form, its_key) for its_key, form in compound_forms(text, language)}
        forms.update({(token, key(token)) for token in set(tokens)} | compounds)
        content = [code(token) for token in tokens if token not in language.stop_words]
        waiting.extend({*map(code, tokens), *starmap(pair_code, pairwise(content))})
        documents += 1
        if len(waiting) > _TERMS_A_MERGE:
            terms, waiting = _merged(terms, waiting), array("Q")
        if len(forms) > 3 * _MOST_FORMS:
            forms = Counter(dict(forms.most_common(_MOST_FORMS)))
    kept = dict(forms.most_common(_MOST_FORMS))
    stemmed = stemmed_fields([*islice(_inflections(kept, language), _INFLECTIONS_TRIED)])
    write_vocabulary(path, language, documents, kept, _merged(terms, waiting), stemmed)
    return language


def _inflections(forms: Iterable[tuple[str, str]], language: Language) -> Iterator[tuple[str, str]]:
    """Pairs such as "lamp" and "lamps", commonest first."""
    commonest: dict[str, str] = {}
    for word, _ in forms:
        if word.isalpha() and word not in language.stop_words:
            first = commonest.setdefault(language.stem(word), word)
            if abs(len(first) - len(word)) == 1:
                yield first, word


def _stems(cluster: Elasticsearch, index: str, field: str, inflections: Inflections) -> bool:
    """Whether most inflections match the same documents. Searching needs no further right."""
    clauses = [{"match": {field: {"query": w, "lenient": True}}} for w in chain(*inflections)]
    if not clauses:
        return False
    query, each = {"bool": {"should": clauses}}, {"filters": {"filters": clauses}}
    try:
        reply = cluster.search(index=index, size=0, query=query, aggs={"each": each})
    except (ApiError, TransportError):  # Taking it for unstemmed only costs some side searches.
        return False
    counts = [bucket["doc_count"] for bucket in reply["aggregations"]["each"]["buckets"]]
    alike = [a == b for a, b in zip(counts[::2], counts[1::2], strict=True) if a or b]
    return 2 * sum(alike) > len(alike)


def _merged(terms: Terms, more: "array[int]") -> Terms:
    every = np.concatenate([terms[0], np.array(more, np.uint64)])
    codes, places = np.unique(every, return_inverse=True)
    counts = np.bincount(places, np.concatenate([terms[1], np.ones(len(more))])).astype(np.uint32)
    kept = np.sort(np.argsort(counts, kind="stable")[-_MOST_TERMS:])
    return codes[kept], counts[kept]
