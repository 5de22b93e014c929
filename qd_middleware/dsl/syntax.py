"""The words of a search text, and what its syntax permits doing to each."""

import enum
import re
from collections.abc import Iterator

import msgspec

from qd_middleware.dsl.search_fields import BY_NAME, SearchFields
from qd_middleware.text.words import WORD
from qd_middleware.util.ttl_cache import memoized_by_text

Edit = tuple[int, int, str]
"""The start and end of a span, and what replaces it."""


class Syntax(enum.IntEnum):
    PLAIN = 0
    SIMPLE = 1
    """`simple_query_string`."""
    LUCENE = 2
    """`query_string` and `?q=`."""


class Role(enum.Enum):
    LOOSE = enum.auto()
    """Ordinary words: they may be corrected or dropped."""
    JOINED = enum.auto()
    """Ordinary words that an explicit AND requires: they may be corrected only."""
    EXACT = enum.auto()
    """A quoted phrase, an identifier, or a term with a wildcard, a boost or a fuzziness."""
    CONDITION = enum.auto()
    """Under `+` or a field's name. An application may have added it as a filter."""
    EXCLUDED = enum.auto()


class Word(msgspec.Struct, frozen=True):
    text: str
    """In lower case."""
    start: int
    end: int


class Term(msgspec.Struct):
    """What stands between spaces or operators; or a phrase; or a group under a prefix."""

    role: Role
    start: int
    end: int
    text: str
    """Without prefixes."""
    field: str | None = None


class Wording(msgspec.Struct, frozen=True):
    terms: tuple[Term, ...]
    plain: str
    """What the user looks for, without syntax, exclusions and conditions on other fields."""
    sought: tuple[Term, ...]
    """The terms that `plain` is made of."""

    def words(self, *roles: Role) -> list[Word]:
        return [
            Word(found[0].lower(), term.start + found.start(), term.start + found.end())
            for term in self.terms
            if term.role in roles
            for found in WORD.finditer(term.text)
        ]


_PLAIN_TERM = re.compile(r'"[^"]*"|“[^“”]*”|[^\s"“]+')
# XR-2040, 2.5.1, snake_case, a@b, node.js, C++. A bare number is an ordinary word.
_IDENTIFIER = re.compile(
    r"[^\W\d_][-/.]?\d|\d[-/.]?[^\W\d_]|\d[-/.:]\d|\w[_@]\w|\w\w\.\w\w|[^\W\d_](?:\+\+|#)"
)
_PHRASE = r'"(?:\\.|[^"\\])*"'
"""`simple_query_string` ignores a quotation mark that is not closed."""
_TOKENS = {
    Syntax.SIMPLE: re.compile(
        rf"""(?P<all>\+) | (?P<any>\|) | (?P<exclude>-) | (?P<open>\() | (?P<close>\))
        | (?P<exact>{_PHRASE}(?:~\d*)?) | (?P<term>(?:\\.|[^\s+|()"\\])+)""",
        re.X | re.S,
    ),
    Syntax.LUCENE: re.compile(
        rf"""(?P<all>(?:AND|&&)(?![^\s("])) | (?P<any>(?:OR|\|\|)(?![^\s("]))
        | (?P<exclude>NOT(?![^\s("])|[-!](?!\s)) | (?P<require>\+(?!\s))
        | (?P<open>\() | (?P<close>\)(?:\^[\d.]+)?)
        | (?P<exact>(?:{_PHRASE}?|[\[{{][^\]}}]*[\]}}]?|/(?:\\.|[^/\\])*/?)(?:[~^][\d.]*)*)
        | (?P<term>(?:\\.|[^\s()"\\:!/\[{{])+)(?P<field>\s*:)?""",
        re.X | re.S,
    ),
}
_MODIFIED = {Syntax.SIMPLE: re.compile(r"\*$|~"), Syntax.LUCENE: re.compile(r"[*?~^\\<>]")}
_NOT_WORDS = re.compile(r"[~^][\d.]*|\b(?:AND|OR|TO)\b|[\"()*?+|&]")
_SHAPES_A_GROUP = re.compile(r"(?<![^\s(])[-!]|\bNOT\b|:")
_SIGN = re.compile(r"\s\+\S")
_ONLY_WORDS = re.compile(r"[a-z ]*")


@memoized_by_text(1024)
def wording(text: str, syntax: Syntax, fields: SearchFields = BY_NAME) -> Wording:
    if syntax is Syntax.PLAIN or _ONLY_WORDS.fullmatch(text):
        terms = tuple(map(_plain_term, _PLAIN_TERM.finditer(text)))
        return Wording(terms, text.strip(), terms)
    terms = tuple(_terms(text, syntax))
    sought = tuple(term for term in terms if _is_sought(term, fields))
    plain = _NOT_WORDS.sub(" ", " ".join(term.text for term in sought)).replace("\\", "")
    return Wording(terms, " ".join(plain.split()), sought)


def _plain_term(found: re.Match[str]) -> Term:
    text = found[0]
    exact = not text.isalpha() and (text[0] in '"“' or _IDENTIFIER.search(text))
    return Term(Role.EXACT if exact else Role.LOOSE, found.start(), found.end(), text)


def _is_sought(term: Term, fields: SearchFields) -> bool:
    if term.role is Role.EXCLUDED or term.text[0] in "[{/<>":
        return False
    if term.text[0] == "(" and _SHAPES_A_GROUP.search(term.text):
        return False
    return term.field is None or (
        term.field.replace("\\", "") in fields and not term.text.isdigit()
    )


def _terms(text: str, syntax: Syntax) -> list[Term]:
    terms: list[Term] = []
    tokens = _TOKENS[syntax].finditer(text)
    prefixes: list[re.Match[str]] = []
    previous = None
    for token in tokens:
        kind = token.lastgroup
        if kind in ("exclude", "require", "field"):
            prefixes.append(token)
        elif prefixes and kind in ("open", "exact", "term"):
            end = _end_of_group(tokens, len(text)) if kind == "open" else token.end()
            terms.append(_prefixed(prefixes, text[token.start() : end], end))
            prefixes = []
        elif kind in ("exact", "term"):
            exact = kind == "exact" or _MODIFIED[syntax].search(token[0])
            role = Role.JOINED if previous == "all" else Role.LOOSE
            if exact or _IDENTIFIER.search(token[0]):
                role = Role.EXACT
            if previous == "all" and syntax is Syntax.SIMPLE and text[token.start() - 1] == "+":
                role = Role.CONDITION
            terms.append(Term(role, token.start(), token.end(), token[0]))
        elif kind == "all" and previous == "term" and terms[-1].role is Role.LOOSE:
            # In "a +b" the sign belongs to b alone.
            terms[-1].role = Role.LOOSE if _SIGN.match(text, token.start() - 1) else Role.JOINED
        previous = kind
    return terms


def _prefixed(prefixes: list[re.Match[str]], text: str, end: int) -> Term:
    excluded = any(prefix.lastgroup == "exclude" for prefix in prefixes)
    field = next((prefix["term"] for prefix in prefixes if prefix.lastgroup == "field"), None)
    return Term(
        Role.EXCLUDED if excluded else Role.CONDITION, prefixes[0].start(), end, text, field
    )


def _end_of_group(tokens: Iterator[re.Match[str]], otherwise: int) -> int:
    depth = 1
    for token in tokens:
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if depth == 0:
            return token.end()
    return otherwise


def spliced(text: str, edits: list[Edit]) -> str:
    """The text with each span replaced. Spans must not overlap."""
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text
