"""A Markdown file as a document's title and text."""

import re
from pathlib import Path

from qd_middleware.util.text_files import joined, read_lines

SUFFIXES = (".md", ".markdown", ".mdx")
_FRONT_MATTER = re.compile(r"---\n(.*?)\n---(?:\n|$)", re.DOTALL)
_TITLE_FIELD = re.compile(r"^title:(.+)$", re.MULTILINE)
_OPENING_HEADING = re.compile(r"#+ +(.+)|(.+)\n=+$", re.MULTILINE)


def read_markdown(path: Path) -> tuple[str, str]:
    """The title is that of the front matter, or else the opening heading, or the file's name."""
    text, title = joined(read_lines(path)).strip(), None
    if front := _FRONT_MATTER.match(text):
        text, title = text[front.end() :].strip(), _TITLE_FIELD.search(front[1])
    if title:
        return title[1].strip().strip("\"'"), text
    if heading := _OPENING_HEADING.match(text):
        return (heading[1] or heading[2]).strip(), text[heading.end() :].strip()
    return path.stem, text
