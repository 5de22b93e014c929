"""The spans of a text that could be written another way, and the key that those ways share."""

import re
from collections.abc import Iterator

from anyascii import anyascii

from qd_middleware.text.language import Language
from qd_middleware.text.quantities import quantities

TOKEN = re.compile(r"\w+(?:(?:(?<!\d)['’.](?=[^\W\d])|(?<=\d)[.,](?=\d))\w+)*")
"""What the engines' standard tokenizer keeps whole: "node.js", "lru_cache", "12.7mm"."""
MODEL_NUMBER = re.compile(r"(?<![\w-])(?=[\w-]{0,30}\d)(?=[\d-]{0,30}[^\W\d])\w+(?:-\w+)*")
LONGEST = 40
"""Characters. Nothing longer is respelled."""

_SEPARATOR = re.compile(r"(?<!\d)[\W_]+|[\W_]+(?!\d)")
_LAST_LATIN, _LAST_CYRILLIC = "\u024f", "\u052f"


def key_of(written: str) -> str:
    """Without accents and separators. One between digits stays, because 1-23 is not 12-3."""
    if written.isascii() and written.isalnum():
        return written
    bare = _SEPARATOR.sub("", written)
    return (
        anyascii(bare).lower() if max(bare, default="") <= _LAST_LATIN else bare.replace("ё", "е")
    )


def is_spelt(word: str) -> bool:
    """True in Latin, Greek or Cyrillic letters. Elsewhere a run of letters need not be a word."""
    key = key_of(word)
    return key.isalpha() and (key.isascii() or max(key) <= _LAST_CYRILLIC)


def compound_forms(text: str, language: Language) -> Iterator[tuple[str, str]]:
    """The quantities and hyphenated model numbers of a lower-case text, each after its key."""
    for found in quantities(text, language, parts=True):
        yield found.key, text[found.start : found.end]
    if "-" in text:
        yield from ((key_of(each), each) for each in MODEL_NUMBER.findall(text) if "-" in each)
