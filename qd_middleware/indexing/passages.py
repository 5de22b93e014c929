"""The passages of a long document. A page that answers in one paragraph is found by that one."""

from itertools import pairwise

_PASSAGE_WORDS = 90
_MOST_PASSAGES = 12
_LONGEST_HEADING = 30
"""In words. A first field that is longer is prose, and is not repeated above each passage."""


def title(heading: str) -> str:
    return heading if len(heading.split()) <= _LONGEST_HEADING else ""


def passages(heading: str, text: str) -> list[str]:
    """Even parts of `text`, each under the heading. A text of under two passages has none.

    A very long text is sampled at even intervals.
    """
    above, words = title(heading).split(), text.split()
    if words[: len(above)] == above:
        words = words[len(above) :]
    if len(words) < 2 * _PASSAGE_WORDS:
        return []
    count = min(round(len(words) / _PASSAGE_WORDS), _MOST_PASSAGES)
    starts = [len(words) * n // count for n in range(count + 1)]
    longest = _PASSAGE_WORDS * 5 // 4
    return [
        " ".join(above + words[start : min(end, start + longest)])
        for start, end in pairwise(starts)
    ]
