"""The user's text, and which of its words a rescue may change."""

from dataclasses import dataclass, replace

from propcache.api import cached_property

from qd_middleware.dsl.leaves import Leaf
from qd_middleware.dsl.syntax import Role, Syntax, Term, Word, Wording
from qd_middleware.dsl.tree import Node, leaves, required_leaves
from qd_middleware.text.words import words


@dataclass
class QueryText:
    tree: Node
    correction: str | None = None

    @cached_property
    def typed(self) -> str:
        """As the user typed it, with its syntax."""
        return self._plainest.text

    @cached_property
    def text(self) -> str:
        """As corrected so far, with its syntax."""
        return self.correction or self.typed

    @cached_property
    def plain(self) -> str:
        """Without query syntax and exclusions."""
        return self._leaf.plain_text

    @property
    def wording(self) -> Wording:
        return self._leaf.wording

    @cached_property
    def conjunctive(self) -> bool:
        """True if `operator` or `minimum_should_match` restricts what matches."""
        return any(leaf.is_conjunctive for leaf in leaves(self.tree, deciding=True))

    @cached_property
    def requires_every_word(self) -> bool:
        return all(leaf.requires_every_word for leaf in leaves(self.tree, deciding=True))

    @cached_property
    def loose_words(self) -> list[Word]:
        """The words that may be corrected, with their places in `text`."""
        return self._ordinary_words[:-1] if self.unfinished_word else self._ordinary_words

    @cached_property
    def unfinished_word(self) -> Word | None:
        """The last word, if it would be loose but for being matched as a prefix."""
        last = self._ordinary_words[-1:] if self._is_prefix else []
        return last[0] if last and not self.text[last[0].end :].strip(")") else None

    @cached_property
    def respellable(self) -> list[Term]:
        """The ordinary words and the identifiers, which may be written another way."""
        marks = '"“' if self._leaf.syntax is Syntax.PLAIN else '"“*?~^\\<>[{/'
        terms = () if self._is_phrase else self.wording.terms
        return [
            term
            for term in terms
            if term.role in (Role.LOOSE, Role.JOINED)
            or (term.role is Role.EXACT and not any(mark in term.text for mark in marks))
        ]

    @cached_property
    def has_syntax(self) -> bool:
        return any(leaf.syntax is not Syntax.PLAIN for leaf in leaves(self.tree))

    @property
    def _is_prefix(self) -> bool:
        if self.text[-1].isspace() or not any(leaf.is_prefix for leaf in leaves(self.tree)):
            return False
        return words(self.text)[-1:] == words(self.typed)[-1:]  # A correction finishes the word.

    @cached_property
    def _leaf(self) -> Leaf:
        return replace(self._plainest, text=self.correction) if self.correction else self._plainest

    @cached_property
    def _plainest(self) -> Leaf:
        """The copy of the text that the client decorated least, in its strictest syntax."""
        if isinstance(self.tree, Leaf):
            return self.tree
        return min(leaves(self.tree), key=lambda leaf: (len(leaf.text), -leaf.syntax))

    @cached_property
    def _ordinary_words(self) -> list[Word]:
        return [] if self._is_phrase else self.wording.words(Role.LOOSE, Role.JOINED)

    @cached_property
    def _is_phrase(self) -> bool:
        def is_phrase(leaf: Leaf) -> bool:
            return leaf.style == "phrase" or leaf.text.count('"') > self.typed.count('"')

        every, required = leaves(self.tree), required_leaves(self.tree)
        return all(map(is_phrase, every)) or any(map(is_phrase, required))
