"""WordNet 3.0's single words, from the tables that scripts/derive_wordnet.py writes.

Each table is read when it is first needed. Words may be in any letter case, and inflected.
"""

import gzip
import re
from collections.abc import KeysView
from functools import cache
from pathlib import Path

from qd_middleware.text.english_words import STOP_WORDS
from qd_middleware.text.memo import remembered

TABLES = Path(__file__).parents[1] / "data" / "wordnet"

# Each rule has parts of speech, a pattern before the ending, the endings, and their replacement.
# They are WordNet's rules of detachment, morphy(7WN), restricted to English spelling so that
# "citys" and "useing" do not count as words.
_INFLECTIONS = tuple(
    (parts, ending, re.compile(f"{before}{ending}$"), replacement)
    for parts, before, endings, replacement in (
        ("nv", "(?<![sxz])(?<!sh)(?<![^aeiou]y)", "s", ""),
        ("nv", "([sxzo]|[cs]h)", "es", r"\1"),
        ("nv", "", "ies", "y"),
        ("n", "", "men", "man"),
        ("v", "", "ed ing", "e"),
        ("v", "(?<!e)(?<![^aeiou]y)", "ed", ""),
        ("v", "(?<![^aeioy]e)", "ing", ""),
        ("a", "", "er est", "e"),
        ("a", "(?<![^aeiou]y)", "er est", ""),
    )
    for ending in endings.split()
)


def senses(word: str) -> int:
    """How many synsets the word belongs to, in any part of speech; 0 if WordNet lacks it."""
    return len(_synsets(word))


def synonyms(word: str) -> tuple[str, ...]:
    """The other members of all the word's synsets. Some are phrases, such as "cable car"."""
    return tuple(dict.fromkeys(member for sense in synonyms_by_sense(word) for member in sense))


def synonyms_by_sense(word: str) -> tuple[tuple[str, ...], ...]:
    """The other members of each of the word's synsets, the commonest sense first."""
    bases = {base for _, base in base_forms(word)}
    return tuple(
        tuple(member.replace("_", " ") for member in _row("synsets", key) if member not in bases)
        for key in _synsets(word)
    )


def other_names(phrase: str) -> tuple[str, ...]:
    """Of a noun that is written as several words: "trash can" for "garbage can"."""
    name, rows = phrase.lower().replace(" ", "_"), _nouns_with_phrases()
    if "_" not in name or (at := rows.find(f" {name} ")) < 0:
        return ()
    members = rows[rows.rfind("\n", 0, at) : rows.find("\n", at)].split()
    return tuple(member.replace("_", " ") for member in members if member != name)


def is_word(word: str) -> bool:
    """Whether this is a form of a word in WordNet, or a function word, which WordNet omits."""
    lower = word.lower()
    return lower in STOP_WORDS or lower in vocabulary() or bool(base_forms(word))


def vocabulary() -> KeysView[str]:
    """Every dictionary form, in lower case and alphabetical order."""
    return _table("senses").keys()


@remembered
def base_forms(word: str) -> tuple[tuple[str, str], ...]:
    """Each part of speech (n, v, a or r) and dictionary form that the word can be a form of."""
    word = word.lower().replace("’", "'").removesuffix("'s")
    irregular = [(entry[0], entry[1:]) for entry in _row("irregular", word)]
    regular = [
        (part, base)
        for parts, ending, rule, replacement in _INFLECTIONS
        if word.endswith(ending)
        and (base := rule.sub(replacement, word)) != word
        and not _should_double(base, word)
        for part in parts
        if part not in dict(irregular)
    ]
    parts = parts_of_speech(word)
    itself = [(part, word) for part in "nvar" if part in parts]
    others = [(part, base) for part, base in irregular + regular if part in parts_of_speech(base)]
    return tuple(dict.fromkeys(itself + others))


def parts_of_speech(base: str) -> set[str]:
    """Return the parts of speech of a lower-case dictionary form, or none for another string."""
    return {key[0] for key in _row("senses", base)}


def commonest_part_of_speech(word: str) -> str | None:
    return next((key[0] for key in _synsets(word)), None)


def as_name(word: str) -> str | None:
    """How the word is written if it is usually a name, such as "Poland" or "NATO"."""
    return _table("names").get(word.lower())


def kin(base: str) -> list[str]:
    """Return the stems of related words that resemble a part of this dictionary form."""
    return _row("kin", base)


def _should_double(base: str, form: str) -> bool:
    """Whether `form` lacks a doubled consonant, as "stoped" does. Usage varies after l, s and t."""
    doubled = base + base[-1:] + form.removeprefix(base)
    return not base.endswith(("l", "s", "t")) and doubled in _table("irregular")


def _synsets(word: str) -> list[str]:
    forms = base_forms(word)
    bases = dict.fromkeys(base for _, base in forms)
    keys = (key for base in bases for key in _row("senses", base) if (key[0], base) in forms)
    return list(dict.fromkeys(keys))


def _row(table: str, key: str) -> list[str]:
    return _table(table).get(key, "").split()


@cache
def _nouns_with_phrases() -> str:
    """A synset a line. So few searches read it that an index would not be worth its memory."""
    text = gzip.decompress((TABLES / "synsets.v1.tsv.gz").read_bytes()).decode()
    return "".join(f"\n {row} " for row in re.findall(r"^n\w*\t(.*_.*)", text, re.M)) + "\n"


@cache
def _table(name: str) -> dict[str, str]:
    # Rows stay unsplit until they are asked for, which halves the load time and the memory.
    text = gzip.decompress((TABLES / f"{name}.v1.tsv.gz").read_bytes()).decode()
    cells = iter(text.replace("\n", "\t").split("\t"))
    return dict(zip(cells, cells, strict=True))
