"""Tagging and parsing with spaCy, which is imported and loaded only when first needed."""

import os
import re
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from qd_middleware.text import wordnet
from qd_middleware.text.english_words import STOP_WORDS
from qd_middleware.text.words import WORD
from qd_middleware.util import conda
from qd_middleware.util.errors import QdError

if TYPE_CHECKING:
    from spacy.language import Language

MAX_TEXT_LENGTH = 20_000

_MODEL = "en_core_web_sm"
_MAX_ACRONYM_LENGTH = 5
_SURROGATE = re.compile("[\ud800-\udfff]")
_lock = threading.Lock()


class Token(NamedTuple):
    text: str
    pos: str
    """The Universal Dependencies part of speech."""
    tag: str
    """The Penn Treebank tag."""
    head: int | None
    """The position of the token that governs this one. None for the root of a sentence."""
    opens_sentence: bool


def parse(text: str) -> list[Token]:
    """The tokens of a text, without punctuation."""
    if len(text) > MAX_TEXT_LENGTH:
        raise QdError(
            f"A text of {len(text):,} characters is too long to parse. Keep to {MAX_TEXT_LENGTH:,}."
        )
    text = in_sentence_case(" ".join(_SURROGATE.sub(" ", text).split()))
    with _lock:
        document = _pipeline()(text)
    kept = [token for token in document if WORD.search(token.text)]
    positions = {token.i: position for position, token in enumerate(kept)}
    return [
        Token(
            token.text,
            token.pos_,
            token.tag_,
            next((positions[above.i] for above in token.ancestors if above.i in positions), None),
            position == 0 or bool(token.is_sent_start),
        )
        for position, token in enumerate(kept)
    ]


def in_sentence_case(text: str) -> str:
    """Undo Title Case and CAPITALS, in which the tagger takes every word for a name."""
    content = [w for w in WORD.findall(text) if w[0].isalpha() and w.lower() not in STOP_WORDS]
    all_caps = text.isupper() and len(content) > 1
    if 3 * sum(word[0].isupper() for word in content) < 2 * len(content):
        return text

    def recased(found: re.Match[str]) -> str:
        word = found[0]
        is_initial = len(word) == 1 and text[found.end() : found.end() + 1] == "."
        if is_initial or (len(word) > 1 and word.isupper() and not all_caps):
            return word
        if word.lower() not in STOP_WORDS and (name := wordnet.as_name(word)):
            return name if all_caps else word
        if wordnet.is_word(word) or (all_caps and len(word) > _MAX_ACRONYM_LENGTH):
            return word.lower()
        return word

    return WORD.sub(recased, text)


def depth(heads: Sequence[int | None]) -> int:
    """The most deeply nested phrase's level. A word with dependents heads a phrase."""

    def level(head: int | None) -> int:
        count = 0
        while head is not None:
            head, count = heads[head], count + 1
        return count

    return max(map(level, heads), default=0)


def link_span(heads: Sequence[int | None]) -> float:
    """The mean distance, in words, between a word and its head."""
    spans = [abs(position - head) for position, head in enumerate(heads) if head is not None]
    return sum(spans) / len(spans) if spans else 0.0


@cache
def _pipeline() -> "Language":
    import spacy

    model = os.environ.get("QD_SPACY_MODEL")
    if not model:
        model = _MODEL if spacy.util.is_package(_MODEL) else str(_fetch_model())
    try:
        return spacy.load(model, exclude=["ner", "lemmatizer"])
    except (OSError, ValueError) as error:
        raise QdError(
            f'Cannot load the spaCy model "{model}". Set QD_SPACY_MODEL to the name of an '
            "installed English pipeline, or to the folder that holds its config.cfg."
        ) from error


def _fetch_model() -> Path:
    try:
        prefix = conda.install(f"{_MODEL}-3.8", f"spacy-model-{_MODEL} ==3.8.0", dependencies=False)
    except QdError as error:
        raise QdError(f"{error} Or set QD_SPACY_MODEL to a copy of {_MODEL}.") from error
    return prefix / "site-packages" / _MODEL / f"{_MODEL}-3.8.0"
