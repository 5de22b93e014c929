"""An operator's rules, in the format of Solr's synonyms file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from qd_middleware.text.written_forms import TOKEN


@dataclass(frozen=True)
class Rules:
    forms: Mapping[tuple[str, ...], tuple[str, ...]]
    """What else some tokens may be written as."""
    replaced: frozenset[tuple[str, ...]]
    """The tokens that stand on the left of a `=>`."""
    longest: int


@lru_cache(maxsize=64)
def rules(entries: tuple[str, ...]) -> Rules:
    """Reads "couch, sofa" and "telly, tv => television". An entry may hold many lines."""
    forms: dict[tuple[str, ...], tuple[str, ...]] = {}
    replaced = set()
    for line in "\n".join(entries).lower().splitlines():
        if line.lstrip().startswith("#") or not line.strip():
            continue
        sides = [_listed(side) for side in line.split("=>")]
        if len(sides) > 2 or not all(sides):
            raise ValueError(f'"{line.strip()}" should read "a, b" or "a => b"')
        for typed in sides[0]:
            tokens = tuple(TOKEN.findall(typed))
            others = (form for form in sides[-1] if form != typed)
            forms[tokens] = tuple(dict.fromkeys([*forms.get(tokens, ()), *others]))
            if len(sides) == 2 and typed not in sides[1]:
                replaced.add(tokens)
    return Rules(forms, frozenset(replaced), max(map(len, forms), default=0))


def _listed(side: str) -> list[str]:
    forms = (" ".join(each.replace("\\", "").split()) for each in re.split(r"(?<!\\),", side))
    return [form for form in forms if TOKEN.search(form)]
