"""The features by which a shortlist is ranked. None of them needs a document's text."""

import numpy as np
from numpy.typing import NDArray

from qd_middleware.candidates.shortlist import Floats, Shortlist
from qd_middleware.embedding.encoders import Vector
from qd_middleware.rerank.signals import Signals
from qd_middleware.text.language import Language

_SHRINKAGE = 0.05
"""Pulls the likeness of a lone example toward zero, as it has no other to be compared with."""
_USUAL_DROP = 0.35
"""How far the tenth score usually lies below the first, as a share of it."""
_PARAGRAPH_WORDS, _LONG_PAGE_WORDS = 36, 600
"""Content words. Between these mean lengths, the best passage counts for more and more."""
_ACCESSORY_WORDS = 2
"""The most words by which an accessory's name goes on: "water heater drain pan"."""


def shortlist_signals(shortlist: Shortlist, language: Language) -> Signals:
    scores, entries, matches = shortlist.pool.scores, shortlist.entries, shortlist.matches
    relative = scores / (scores[0] or 1)
    examples = shortlist.examples
    like_meaning = _likeness(shortlist.whitened, examples)
    in_heading = matches.places < entries.heading_lengths[matches.rows]
    every_word = np.asarray(shortlist.held.all(axis=1))
    mean_length = min(max(float(shortlist.corpus.mean_length), _PARAGRAPH_WORDS), _LONG_PAGE_WORDS)
    signals = {
        "cosine": shortlist.cosines,
        "passage": shortlist.passage_cosines,
        "passage_by_length": shortlist.passage_cosines * np.log(mean_length / _PARAGRAPH_WORDS),
        "coverage": shortlist.coverage,
        "soft_coverage": shortlist.soft_coverage,
        "every_word": every_word.astype(float),
        "asked_for": _asked_for(shortlist, every_word, language.head_first),
        "phrases": _phrases(shortlist),
        "heading": np.bincount(matches.rows, in_heading, len(scores))
        / np.maximum(entries.heading_lengths, 1),
        "hubness": entries.hubness.astype(float),
        "example": examples,
        "like_meaning": like_meaning,
        "like_topics": _likeness(entries.topics, examples),
        # Feedback is worth more or less as the scores single out a few hits, or do not.
        "like_meaning_by_drop": like_meaning * (1 - relative[shortlist.top[-1]] - _USUAL_DROP),
    }
    if not shortlist.known.all():  # A hit that the snapshot lacks counts as an average one.
        for name, values in signals.items():
            signals[name] = np.where(shortlist.known, values, values[shortlist.top].mean())
    ranks = np.arange(len(scores))
    return signals | {"score": relative, "rank": (ranks < len(shortlist.hits.scores)) / (1 + ranks)}


def _asked_for(shortlist: Shortlist, every_word: NDArray[np.bool_], head_first: bool) -> Floats:
    """1 for a heading that names what the query names, and -1 for that thing's accessories.

    A name ends with its head noun, or in some languages begins with it. A document with no heading
    of its own is taken for one.
    """
    matches, headings = shortlist.matches, shortlist.entries.heading_lengths
    if not every_word.any():
        return np.zeros(len(headings))
    after = np.where(headings > 0, headings, matches.lengths)[matches.rows] - 1 - matches.places
    head = shortlist.query_words[:1] if head_first else shortlist.query_words[-1:]
    found = (shortlist.words[matches.which] == head) & (after >= 0)
    beyond = np.full(len(headings), np.inf)
    np.minimum.at(beyond, matches.rows[found], (matches.places if head_first else after)[found])
    named = every_word & (beyond == 0)
    accessories = every_word & (beyond <= _ACCESSORY_WORDS) & named[shortlist.top].any()
    return np.where(named, 1.0, np.where(accessories, -1.0, 0.0))


def _likeness(vectors: Vector, examples: Floats) -> Floats:
    """Each document's mean cosine with the examples other than itself."""
    cosines = vectors @ (examples.astype(np.float32) @ vectors)
    return np.asarray((cosines - examples) / (1 + _SHRINKAGE - examples))


def _phrases(shortlist: Shortlist) -> Floats:
    """How many of the query's pairs of adjacent words stand together in each document."""
    matches, count = shortlist.matches, len(shortlist.words)
    typed = shortlist.words.searchsorted(shortlist.query_words)
    wanted = np.zeros((count, count), bool)
    wanted[typed[:-1], typed[1:]] = True
    first, second, rows = matches.which[:-1], matches.which[1:], matches.rows[1:]
    adjacent = (matches.places[1:] - matches.places[:-1] == 1) & (rows == matches.rows[:-1])
    pairs = ((rows * count + first) * count + second)[adjacent & wanted[first, second]]
    different = np.fromiter(set(pairs.tolist()), np.intp)
    found = np.bincount(different // max(count**2, 1), minlength=len(matches.lengths))
    return np.asarray(found / np.sqrt(max(wanted.sum(), 1)))
