"""Naming each sense with a phrase from its own hits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qd_middleware.predictors.evidence import Evidence, Floats
from qd_middleware.rerank.senses import Places
from qd_middleware.text.terms import Terms
from qd_middleware.text.words import WORD, words

_OPENING_WORDS, _OPENING_CHARACTERS = 40, 600
"""Labels come from the start of a document, where it says what it is about."""
HEADING_WORDS = 8
"""A document's first words, where its title is."""
_PAST_THE_HEADING = 0.4
"""A phrase counts in full only among those."""
_LONGEST_PHRASE = 3
_PRECISION, _LEAST_PRECISION = 2, 0.6
"""The power of precision in a label's merit, and its floor, since a choice must not mislead."""
_HITS_NEEDED = 5
"""A label that this many of the sense's hits hold fills the top of the next page."""
_WITH_THE_QUERY, _EACH_WORD = 1.6, 1.1
"""Bonuses for a phrase that holds the query, as "HMS Beagle" does, and for a longer phrase."""
_NOT_A_NOUN = 0.4
_TRIED, _SPELLINGS_READ = 6, 2
_PUNCTUATION = re.compile(r"[^\w\s'’-]|\s-")


@dataclass(frozen=True)
class Label:
    text: str
    """It includes the query's words."""
    added: tuple[str, ...]
    """Its content words that the query lacks."""


def labels(
    evidence: Evidence, texts: Sequence[str], senses: Sequence[Places]
) -> list[Label | None]:
    """For each sense, the phrase whose words best pick out its documents among all the hits."""
    terms = evidence.terms
    phrases, writing = _repeated_phrases(terms)
    asked = np.isin(phrases, terms.query_columns)
    new = (phrases >= 0) & ~asked
    # A follow-up search finds the documents that hold the new words anywhere.
    columns, numbers = np.unique(np.maximum(phrases, 0), return_inverse=True)
    held = terms.bm25_tf(columns.tolist()) > 0
    found = np.asarray((held[:, numbers.reshape(phrases.shape)] | ~new).all(axis=2))
    has_query = np.asarray(asked.sum(axis=1) >= len(terms.query_columns))
    bonuses = _EACH_WORD ** (phrases >= 0).sum(axis=1) * np.where(has_query, _WITH_THE_QUERY, 1)

    def label(sense: Places) -> Label | None:
        written, right = writing[sense].sum(axis=0), found[sense].sum(axis=0)
        precision = right / found.sum(axis=0)
        merits = written * precision**_PRECISION * np.minimum(right / _HITS_NEEDED, 1) * bonuses
        merits *= (
            new.any(axis=1)
            & (np.count_nonzero(writing[sense], axis=0) > 1)
            & (precision >= _LEAST_PRECISION)
        )
        choices: list[tuple[float, Label]] = []
        for n in np.argsort(-merits, kind="stable")[:_TRIED]:
            if not merits[n] or (choices and max(merit for merit, _ in choices) >= merits[n]):
                break
            sources = [texts[place] for place in sense[writing[sense, n] > 0][:_SPELLINGS_READ]]
            if phrase := _as_written(evidence, phrases[n][phrases[n] >= 0].tolist(), sources):
                noun = evidence.language.dictionary.is_noun(words(phrase)[-1])
                weight = 1 if noun and not phrase[0].isdigit() else _NOT_A_NOUN
                choices.append((merits[n] * weight, _with_query(evidence, phrase, has_query[n])))
        return max(choices, key=lambda choice: choice[0])[1] if choices else None

    return [label(sense) for sense in senses]


def _repeated_phrases(terms: Terms) -> tuple[NDArray[np.intp], Floats]:
    """Runs of content words that two documents open with, and how prominently each writes them.

    A phrase is a row of columns, filled up with -1.
    """
    positions = terms.positions
    opening = positions < _OPENING_WORDS
    in_heading = positions[opening] < HEADING_WORDS
    rows, columns, base = terms.rows[opening], terms.columns[opening] + 1, terms.shape[1] + 1
    keys, writers, headed, runs = [], [], [], np.zeros(len(rows), np.int64)
    for length in range(_LONGEST_PHRASE):
        runs = runs[: len(rows) - length] + columns[length:] * base**length
        within = rows[length:] == rows[: len(runs)]
        keys.append(runs[within])
        writers.append(rows[length:][within])
        headed.append(in_heading[length:][within])
    different, numbers, counts = np.unique(np.concatenate(keys), False, True, True)
    repeated = counts > 1
    kept = repeated[numbers]
    writing = np.zeros((terms.shape[0], int(repeated.sum())))
    cells = np.concatenate(writers)[kept], (repeated.cumsum() - 1)[numbers[kept]]
    np.maximum.at(writing, cells, np.where(np.concatenate(headed)[kept], 1, _PAST_THE_HEADING))
    phrases = different[repeated, None] // base ** np.arange(_LONGEST_PHRASE) % base - 1
    useful = np.count_nonzero(writing, axis=0) > 1
    useful &= ((phrases[:, 1:] != phrases[:, :-1]) | (phrases[:, 1:] < 0)).all(axis=1)
    return phrases[useful], writing[:, useful]


def _as_written(evidence: Evidence, columns: list[int], texts: Sequence[str]) -> str | None:
    """These words as one of the texts writes them in a row, with nothing in between."""
    stems = [evidence.language.stem(word) for word in evidence.terms.spell(columns)]
    for text in texts:
        opening = text[:_OPENING_CHARACTERS]
        tokens = list(WORD.finditer(opening))
        found = [evidence.language.stem(token[0].lower()) for token in tokens]
        for n in (n for n, stem in enumerate(found) if stem == stems[0]):
            if found[n : n + len(stems)] == stems:
                phrase = opening[tokens[n].start() : tokens[n + len(stems) - 1].end()]
                if not _PUNCTUATION.search(phrase):
                    return " ".join(phrase.split())
    return None


def _with_query(evidence: Evidence, phrase: str, has_query: bool) -> Label:
    stem = evidence.language.stem
    asked = set(map(stem, evidence.words))
    added = tuple(
        word for word in evidence.language.content_words(phrase) if stem(word) not in asked
    )
    if not has_query:
        others = (word for word in phrase.split() if stem(word.lower()) not in asked)
        phrase = " ".join([evidence.text, *others])
    return Label(phrase[0].upper() + phrase[1:], added)
