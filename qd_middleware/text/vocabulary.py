"""An index's words and how often they occur, as `qd warm` saved them.

It covers every document, so it holds words that a caller may not see. It only steers guesses.
The file is a JSON header and then arrays, which are mapped into memory and shared by the workers.
"""

import mmap
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from qd_middleware.text.language import Language
from qd_middleware.text.languages import LANGUAGES
from qd_middleware.text.memo import remembered
from qd_middleware.text.typos import sound
from qd_middleware.text.written_forms import is_spelt, key_of
from qd_middleware.util.files import write_atomically

_HEADER_BYTES = 1024
_OPENING = 7
"""The letters of a word that are indexed for typos, as in SymSpell."""
_TWO_TYPOS = 5
"""The shortest word in which two typos are looked for."""
_COMPLETIONS = 20
_LOW = 2**32 - 1
_TYPES = {
    "keys": "<u8",  # A key's hash in the high half, and a form's place in the low half.
    "terms": "<u8",  # The hashes of stems, and of pairs of stems.
    "term_documents": "<u4",
    "form_documents": "<u4",
    "offsets": "<u4",
    "forms": "u1",
}


class _Header(msgspec.Struct):
    format: Literal[1]
    language: str
    documents: int
    lengths: dict[str, int]
    stemmed_fields: tuple[str, ...] = ()


class Vocabulary:
    complete = True

    def __init__(self, path: Path) -> None:
        """Raises `OSError` or `ValueError` if the file cannot be used."""
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        header = msgspec.json.decode(mapped[:_HEADER_BYTES], type=_Header)
        if header.language not in LANGUAGES or header.lengths.keys() != _TYPES.keys():
            raise ValueError("its language or its arrays are unknown")
        self.language, self.size = LANGUAGES[header.language], header.documents
        self.stemmed_fields = frozenset(header.stemmed_fields)
        """The fields on which the engine matches inflections itself."""
        arrays: list[NDArray[Any]] = []
        for name, kind in _TYPES.items():
            start = _HEADER_BYTES + sum(each.nbytes for each in arrays)
            arrays.append(np.frombuffer(mapped, kind, header.lengths[name], start))
        # For one value at a time, a memory view is several times faster than NumPy.
        views: list[Any] = [each.data for each in arrays]
        self._keys, self._terms, self._term_documents, self._form_documents = views[:4]
        self._offsets, self._forms = views[4:]
        self._code = remembered(partial(stem_code, language=self.language))

    def documents(self, word: str) -> int:
        """How many documents hold the word in any inflection."""
        return self._count(self._code(word))

    def paired(self, first: str, second: str) -> int:
        """How many hold the two words in turn, with nothing but stop words between them."""
        return self._count(pair_code(self._code(first), self._code(second)))

    def holds(self, form: str) -> bool:
        return form in map(self._form, self._places(f"={key_of(form)}"))

    def written_as(self, key: str) -> dict[str, int]:
        """The forms that may have this key, and how many documents hold each."""
        return self._under(f"={key}")

    def inflections(self, word: str) -> dict[str, int]:
        return self._under(f"~{self.language.stem(word)}")

    def near(self, word: str, edits: int = 2) -> Iterable[str]:
        """The words that begin within so many typos of this one, or sound like it."""
        places = set().union(*map(self._places, _typo_keys(word, edits)))
        return dict.fromkeys(map(self._form, sorted(places)))

    def completions(self, letters: str) -> list[str]:
        """The first few forms that begin with these letters."""
        places = range(len(self._form_documents))
        first = bisect_left(places, letters, key=self._form)
        following = map(self._form, places[first : first + _COMPLETIONS])
        return [form for form in following if form.startswith(letters)]

    def _form(self, place: int) -> str:
        return str(self._forms[self._offsets[place] : self._offsets[place + 1]], "utf-8")

    def _count(self, code: int) -> int:
        place = bisect_left(self._terms, code)
        found = place < len(self._terms) and self._terms[place] == code
        return self._term_documents[place] if found else 0

    def _under(self, key: str) -> dict[str, int]:
        places = self._places(key)
        return {self._form(p): self._form_documents[p] for p in places} if places else {}

    def _places(self, key: str) -> list[int]:
        keys, code, found = self._keys, _key_code(key), []
        at = bisect_left(keys, code)
        while at < len(keys) and (place := keys[at] - code) <= _LOW:
            found.append(place)
            at += 1
        return found


def stem_code(word: str, language: Language) -> int:
    return xxhash.xxh3_64_intdigest(language.stem(word).encode(errors="replace"))


def pair_code(first: int, second: int) -> int:
    return (first * 0x9E3779B97F4A7C15 + second) % 2**64


def write_vocabulary(
    path: Path,
    language: Language,
    documents: int,
    forms: Mapping[tuple[str, str], int],
    terms: tuple[NDArray[np.uint64], NDArray[np.uint32]],
    stemmed_fields: tuple[str, ...],
) -> None:
    """`forms` counts documents by form and key. `terms` are sorted codes, and their counts."""
    listed = sorted(forms)
    encoded = [form.encode() for form, _ in listed]
    keys = (
        _key_code(each) | place
        for place, (form, key) in enumerate(listed)
        for each in _keys_of(form, key, language)
    )
    values: list[Any] = [
        np.sort(np.fromiter(keys, np.uint64)),
        *terms,
        [forms[each] for each in listed],
        np.cumsum([0, *map(len, encoded)]),
        np.frombuffer(b"".join(encoded), np.uint8),
    ]
    arrays = {name: np.asarray(v, _TYPES[name]) for name, v in zip(_TYPES, values, strict=True)}
    lengths = {name: len(each) for name, each in arrays.items()}
    header = _Header(1, language.name, documents, lengths, stemmed_fields)
    while len(msgspec.json.encode(header)) > _HEADER_BYTES:
        header.stemmed_fields = header.stemmed_fields[:-1]
    opening = msgspec.json.encode(header).ljust(_HEADER_BYTES)
    write_atomically(path, [opening, *(each.tobytes() for each in arrays.values())])


def _keys_of(form: str, key: str, language: Language) -> Iterator[str]:
    yield f"={key}"
    if key.isalpha() and is_spelt(form):
        yield f"~{language.stem(form)}"
        yield from _typo_keys(form)


def _typo_keys(word: str, edits: int = 2) -> set[str]:
    """Two words within two typos of each other are equal once two letters of each are deleted."""
    key = key_of(word)
    found = {key[:_OPENING]}
    for _ in range(edits if len(key) >= _TWO_TYPOS else 1):
        found |= {each[:n] + each[n + 1 :] for each in found for n in range(len(each))}
    return found | {f"!{sound(key)}"}


def _key_code(key: str) -> int:
    return xxhash.xxh32_intdigest(key.encode(errors="replace")) << 32
