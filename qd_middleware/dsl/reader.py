"""Finding the user's text in a request."""

from typing import Any

from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.dsl.envelope import Envelope
from qd_middleware.dsl.field_names import is_prose
from qd_middleware.dsl.leaves import Leaf
from qd_middleware.dsl.search import TextSearch
from qd_middleware.dsl.tree import MOST_TEXT_CLAUSES, Node, leaves, on_labels, parse
from qd_middleware.text.words import WORD, words
from qd_middleware.util.reasons import Reason


def find_text(envelope: Envelope) -> TextSearch:
    """Raises `Unreadable` unless the query holds one text that a user typed."""
    if "query" not in envelope.body:
        raise Unreadable(Reason.NO_TEXT)
    search = TextSearch(envelope, _text_tree(envelope.body["query"]))
    if not WORD.search(search.plain_text):
        raise Unreadable(Reason.NO_TEXT)
    return search


def _text_tree(query: Any) -> Node:
    """The query as a tree whose leaves all hold the one text that the user typed."""
    tree = parse(query, lambda leaf: WORD.search(leaf.text) is not None)
    found = list(leaves(tree))
    if len(found) > MOST_TEXT_CLAUSES:
        raise Unreadable(Reason.TOO_MANY_CLAUSES)
    if len(found) == 1 and not on_labels(found):
        return tree
    # Clients repeat the text quoted, escaped or with a wildcard, so it is compared by its words.
    groups: dict[tuple[str, ...], list[Leaf]] = {}
    for leaf in found:
        groups.setdefault(tuple(words(leaf.text)), []).append(leaf)
    texts = [text for text, group in groups.items() if not on_labels(group)]
    if not texts:
        raise Unreadable(Reason.NO_TEXT)
    if len(groups) == 1:
        return tree
    deciding = {leaf.text for leaf in leaves(tree, deciding=True)}
    claims = {text: _claim(groups[text], deciding) for text in texts}
    best, *rivals = sorted(texts, key=claims.__getitem__, reverse=True)
    if rivals and claims[rivals[0]] == claims[best]:
        raise Unreadable(Reason.UNCLEAR_TEXT)
    return parse(query, lambda leaf: tuple(words(leaf.text)) == best)


def _claim(group: list[Leaf], deciding: set[str]) -> tuple[int, ...]:
    """The signs of a search box, strongest first. Length is none: a filter's value can be long."""
    fields = [field for leaf in group for field in leaf.fields]
    prose = any(map(is_prose, fields))
    decides = any(leaf.text in deciding for leaf in group)
    return prose or len(set(fields)) > 1, decides, len(fields), prose
