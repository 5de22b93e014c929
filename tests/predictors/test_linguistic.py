import subprocess
import sys

import pytest

from qd_middleware.predictors.linguistic import FEATURES, analyze, synonym_counts


def test_there_are_fourteen_features_in_the_papers_order():
    assert tuple(analyze("oil spills")) == FEATURES
    assert len(FEATURES) == 14


@pytest.mark.parametrize(
    ("text", "feature", "value"),
    [
        ("an individual's strategy!", "nbwords", 3),
        ("oil spills", "length", 9 / 2),
        ("additionally cats", "morph", 5 / 2),
        ("term limitations", "suffix", 1 / 2),
        ("Oil Spills in Alaska", "pn", 1 / 4),
        ("NATO and the U.S. army", "acro", 2 / 5),
        ("three wars since 1945", "num", 2 / 4),
        ("multilingualism in Zorblatt schools", "unknown", 1 / 4),
        ("cats and dogs", "conj", 1 / 3),
        ("members of congress", "prep", 1 / 3),
        ("how do I clean it", "pp", 2 / 5),
        ("Term limitations for members of the US congress", "syntdepth", 5),
        ("Term limitations for members of the US congress", "syntdist", 10 / 7),
        ("bank in xqzt", "synsets", (18 + 1 + 1) / 3),
    ],
)
def test_feature(text, feature, value):
    assert analyze(text)[feature] == pytest.approx(value)


@pytest.mark.parametrize("text", ["", " ?! ", "\ud800"])
def test_a_text_without_words_is_all_zeros(text):
    assert set(analyze(text).values()) == {0}


def test_the_2019_synset_counts_synonyms_of_content_words():
    assert synonym_counts("the car xqzt") == {"synset_max": 10, "synset_mean": 5}


def test_importing_does_not_import_spacy():
    code = "import sys, qd_middleware.predictors.linguistic; sys.exit('spacy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
