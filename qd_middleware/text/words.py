"""Splitting text into words, close to how the engines' standard analyzer does it."""

import re

WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")


def words(text: str) -> list[str]:
    """Every word, in lower case."""
    return WORD.findall(text.lower())


def word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())
