"""TREC's SGML, which no XML parser takes: it has no root, and leaves tags open."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from qd_middleware.util.errors import QdError
from qd_middleware.util.text_files import Lines

TAG = re.compile(r"<(/?)([A-Za-z][\w.-]*+)[^<>]*+>")
_MARKUP = re.compile(r"<(?:/?[A-Za-z]|[!?])[^<>]*+>")
_ENTITY = re.compile(r"&#?\w{1,10};")


def blocks(path: Path, lines: Lines, tag: str) -> Iterator[tuple[str, str]]:
    """Yield the place and the content of each `<tag>...</tag>`."""
    edge = re.compile(rf"<(/?){tag}(?:\s[^<>]*+)?>", re.IGNORECASE)
    start = 0
    parts: list[str] = []
    for number, line in lines:
        position = 0
        for found in edge.finditer(line):
            if bool(found[1]) != bool(start):
                problem = f"<{tag}> is not closed" if start else f"</{tag}> closes nothing"
                raise QdError(f"{path}:{start or number}: {problem}.")
            if start:
                yield f"{path}:{start}", "\n".join([*parts, line[position : found.start()]])
            start, parts, position = 0 if start else number, [], found.end()
        if start:
            parts.append(line[position:])
    if start:
        raise QdError(f"{path}:{start}: <{tag}> is not closed. Is the file cut short?")


def plain_text(markup: str) -> str:
    # Unescape only complete entities: html.unescape alone would turn "R&notes" into "R¬es".
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub(" ", markup))
    return " ".join(text.split())


def cut(markup: str, *tags: str) -> tuple[str, str]:
    """The content of the first element with one of these names, and the markup without it."""
    opening = re.search(rf"<({'|'.join(tags)})(?:\s[^<>]*+)?>", markup, re.IGNORECASE)
    if not opening:
        return "", markup
    closing = re.compile(rf"</{opening[1]}\s*>", re.IGNORECASE).search(markup, opening.end())
    if not closing:
        return "", markup
    rest = f"{markup[: opening.start()]} {markup[closing.end() :]}"
    return markup[opening.end() : closing.start()], rest
