"""Telling the user's text from filter values that are written as text clauses."""

from typing import Any

from qd_middleware.language.words import WORD, words
from qd_middleware.request.abstention import Unreadable
from qd_middleware.request.field_names import is_label, is_prose
from qd_middleware.request.leaves import Leaf
from qd_middleware.request.tree import MOST_TEXT_CLAUSES, Node, leaves, parse


def text_tree(query: Any) -> Node:
    """The query as a tree whose leaves all hold the one text that the user typed."""
    tree = parse(query, lambda leaf: WORD.search(leaf.text) is not None)
    found = list(leaves(tree))
    if len(found) > MOST_TEXT_CLAUSES:
        raise Unreadable("too_many_clauses")
    # Clients repeat the text quoted, escaped or with a wildcard, so it is compared by its words.
    groups: dict[tuple[str, ...], list[Leaf]] = {}
    for leaf in found:
        groups.setdefault(tuple(words(leaf.text)), []).append(leaf)
    texts = [text for text, group in groups.items() if not _on_labels(group)]
    if not texts:
        raise Unreadable("no_text")
    if len(groups) == 1:
        return tree
    deciding = {leaf.text for leaf in leaves(tree, deciding=True)}
    claims = {text: _claim(text, groups[text], deciding) for text in texts}
    best, *rivals = sorted(texts, key=claims.__getitem__, reverse=True)
    if rivals and claims[rivals[0]] == claims[best]:
        raise Unreadable("unclear_text")
    return parse(query, lambda leaf: tuple(words(leaf.text)) == best)


def _on_labels(group: list[Leaf]) -> bool:
    return all(is_label(field) for leaf in group for field in leaf.fields)


def _claim(text: tuple[str, ...], group: list[Leaf], deciding: set[str]) -> tuple[int, ...]:
    """The signs of a search box, strongest first."""
    fields = [field for leaf in group for field in leaf.fields]
    prose = any(map(is_prose, fields))
    decides = any(leaf.text in deciding for leaf in group)
    return prose or len(set(fields)) > 1, decides, len(fields), prose, len(text) > 1
