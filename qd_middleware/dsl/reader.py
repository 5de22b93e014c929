"""Finding the user's text in a request."""

from typing import Any

from qd_middleware.dsl.abstention import Unreadable
from qd_middleware.dsl.envelope import Envelope
from qd_middleware.dsl.leaves import Leaf
from qd_middleware.dsl.search import TextSearch
from qd_middleware.dsl.search_fields import BY_NAME, SearchFields, may_be_detected
from qd_middleware.dsl.tree import MOST_TEXT_CLAUSES, Node, leaves, parse
from qd_middleware.text.words import WORD, words
from qd_middleware.util.reasons import Reason

_MOST_CHARACTERS = 16_384  # In all of a query's full-text clauses together.


def find_text(envelope: Envelope, fields: SearchFields = BY_NAME) -> TextSearch:
    """Raises `Unreadable` unless the query holds one text on the search fields."""
    if "query" not in envelope.body:
        raise Unreadable(Reason.NO_TEXT)
    return TextSearch(envelope, _text_tree(envelope.body["query"], fields))


def needs_a_sample(envelope: Envelope) -> bool:
    """Whether a query with no text has a clause on a field that may yet prove a search field."""
    if "query" not in envelope.body:
        return False
    every = leaves(parse(envelope.body["query"], BY_NAME, lambda leaf: True))
    named = (name for leaf in every for name in leaf.named_fields)
    return any(name not in BY_NAME and may_be_detected(name) for name in named)


def _text_tree(query: Any, fields: SearchFields) -> Node:
    """The query as a tree whose leaves all hold the one text that the user typed."""
    characters = 0

    def is_text_within_limit(leaf: Leaf) -> bool:
        nonlocal characters
        characters += len(leaf.text)
        if characters > _MOST_CHARACTERS:
            raise Unreadable(Reason.TEXT_TOO_LONG)
        return _is_text(leaf)

    tree = parse(query, fields, is_text_within_limit)
    if isinstance(tree, Leaf):
        return tree
    found = list(leaves(tree))
    if not found:
        raise Unreadable(Reason.NO_TEXT)
    if len(found) > MOST_TEXT_CLAUSES:
        raise Unreadable(Reason.TOO_MANY_CLAUSES)
    # Clients repeat the text quoted, escaped or with a wildcard, so it is compared by its words.
    groups: dict[tuple[str, ...], list[Leaf]] = {}
    for leaf in found:
        groups.setdefault(tuple(words(leaf.text)), []).append(leaf)
    if len(groups) == 1:
        return tree
    deciding = {leaf.text for leaf in leaves(tree, deciding=True)}

    def claim(text: tuple[str, ...]) -> tuple[bool, int]:
        """A search box decides what matches, and is matched against more fields than a boost."""
        group = groups[text]
        return any(leaf.text in deciding for leaf in group), sum(len(leaf.fields) for leaf in group)

    best, rival, *_ = sorted(groups, key=claim, reverse=True)
    if claim(rival) == claim(best):
        raise Unreadable(Reason.UNCLEAR_TEXT)
    return parse(query, fields, lambda leaf: _is_text(leaf) and tuple(words(leaf.text)) == best)


def _is_text(leaf: Leaf) -> bool:
    return leaf.on_search_fields and WORD.search(leaf.plain_text) is not None
