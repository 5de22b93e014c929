"""Derive the tables in qd_middleware/data/wordnet from WordNet 3.0.

    python scripts/derive_wordnet.py NLTK_DATA

NLTK_DATA is a folder whose `corpora` holds `wordnet` and `omw-1.4`: what
`python -m nltk.downloader wordnet omw-1.4` fetches, or conda-forge's `nltk_data`.
"""

import argparse
import gzip
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import nltk
from nltk.corpus import wordnet

from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.wordnet import TABLES
from qd_middleware.text.words import words
from qd_middleware.util.files import write_atomically


def write(name: str, rows: Iterable[tuple[str, Iterable[str]]]) -> None:
    text = "\n".join(f"{key}\t{' '.join(values)}" for key, values in rows)
    write_atomically(TABLES / f"{name}.v1.tsv.gz", gzip.compress(text.encode(), mtime=0))


def part_of_speech(synset: Any) -> str:
    return str(synset.pos()).replace("s", "a")


def is_mostly_capitalised(lemmas: list[Any]) -> bool:
    return sum(not lemma.name().islower() for lemma in lemmas) > len(lemmas) / 2


def kin_of(word: str, lemmas: list[Any]) -> set[str]:
    """Words that look like part of this one, and that WordNet links to it or defines it by."""
    near: set[str] = set()
    for lemma in lemmas:
        synset = lemma.synset()
        linked = lemma.derivationally_related_forms() + lemma.pertainyms() + lemma.antonyms()
        for neighbour in [synset, *synset.hypernyms(), *synset.similar_tos()]:
            linked += neighbour.lemmas()
        near.update(words(" ".join([synset.definition(), *(each.name() for each in linked)])))
    roots = {ENGLISH.stem(other) for other in near if len(other) > 2}
    return {root for root in roots if root[: max(3, len(root) - 2)] in word} - {ENGLISH.stem(word)}


def derive() -> None:
    synsets = list(wordnet.all_synsets())
    lemmas: dict[str, list[Any]] = defaultdict(list)
    for synset in synsets:
        for lemma in synset.lemmas():
            if "_" not in lemma.name():
                lemmas[lemma.name().lower()].append(lemma)
    lemmas = dict(sorted(lemmas.items()))

    used = dict.fromkeys(lemma.synset() for group in lemmas.values() for lemma in group)
    ids = {synset: f"{part_of_speech(synset)}{number:x}" for number, synset in enumerate(used)}
    commonest_first = {
        word: sorted(group, key=lambda lemma: -lemma.count()) for word, group in lemmas.items()
    }
    write(
        "senses",
        (
            (word, dict.fromkeys(ids[lemma.synset()] for lemma in group))
            for word, group in commonest_first.items()
        ),
    )
    names = {
        word: group[0].name()
        for word, group in commonest_first.items()
        if group[0].name() != word and (group[0].count() or is_mostly_capitalised(group))
    }
    write("names", ((word, [name]) for word, name in names.items()))
    members = ((ids[synset], synset.lemma_names()) for synset in used)
    write("synsets", ((key, map(str.lower, group)) for key, group in members if len(group) > 1))

    irregular: dict[str, list[str]] = defaultdict(list)
    for part, name in {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}.items():
        for line in wordnet.open(f"{name}.exc"):
            form, *bases = line.split()
            if "_" not in form:
                irregular[form] += [part + base for base in bases]
    write("irregular", sorted(irregular.items()))

    kin = ((word, sorted(kin_of(word, group))) for word, group in lemmas.items() if word.isalpha())
    write("kin", ((word, roots) for word, roots in kin if roots))
    write_atomically(TABLES / "LICENSE", wordnet.license().encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nltk_data", type=Path)
    corpora = parser.parse_args().nltk_data / "corpora"
    # NLTK refuses hard-linked and group-writable files, which is how conda installs them.
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as private:
        for name in ("wordnet", "omw-1.4"):
            copy = Path(private, "corpora", name)
            copy.parent.mkdir(exist_ok=True)
            if (corpora / name).is_dir():
                copy.mkdir()
                for file in (corpora / name).iterdir():
                    if file.is_file():
                        shutil.copyfile(file, copy / file.name)
            else:
                shutil.copyfile(corpora / f"{name}.zip", f"{copy}.zip")
        nltk.data.path.insert(0, private)
        derive()


if __name__ == "__main__":
    main()
