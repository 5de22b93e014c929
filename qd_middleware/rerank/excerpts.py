"""The part of a long document that a reranker should read."""

from collections.abc import Sequence

import numpy as np

from qd_middleware.text.language import Language
from qd_middleware.text.terms import Terms

_OPENING_WORDS, _WINDOW_WORDS = 20, 160
"""Together they fill about the 256 tokens that a small cross-encoder reads."""
_MOST_WINDOWS = 25


def excerpts(query: str, texts: Sequence[str], language: Language) -> list[str]:
    """Each text's opening, which holds its title, and then its window with the best BM25 score."""
    split = [text.split(maxsplit=_MOST_WINDOWS * _WINDOW_WORDS) for text in texts]
    starts = [_starts(len(words)) for words in split]
    windows = [
        " ".join(words[start : start + _WINDOW_WORDS])
        for words, own in zip(split, starts, strict=True)
        for start in own
    ]
    terms = Terms(query, windows, language)
    scores = terms.bm25_tf(terms.query_columns) @ terms.idf[terms.query_columns]
    chosen, place = [], 0
    for words, own in zip(split, starts, strict=True):
        best = place + int(np.argmax(scores[place : place + len(own)]))
        chosen.append(" ".join([*words[:_OPENING_WORDS], windows[best]]).strip())
        place += len(own)
    return chosen


def _starts(words: int) -> range:
    """Windows overlap by half, and there is always one."""
    step = _WINDOW_WORDS // 2
    return range(_OPENING_WORDS, max(words - step, _OPENING_WORDS + 1), step)[:_MOST_WINDOWS]
