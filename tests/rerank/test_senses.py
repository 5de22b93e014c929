import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.predictors.evidence import Evidence
from qd_middleware.rerank.labels import labels
from qd_middleware.rerank.senses import in_turn, senses_of
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.terms import Terms


def labelled(query, texts, senses):
    evidence = Evidence(query, ENGLISH)
    evidence.terms = Terms(query, texts, ENGLISH)
    return labels(evidence, texts, [np.array(sense) for sense in senses])


def test_senses_come_largest_first_each_led_by_its_most_typical_hit():
    noise = np.random.default_rng(0).normal(0, 0.05, (9, 16))
    noise[[2, 7]] = 0
    vectors = (np.eye(16)[[0, 0, 0, 1, 1, 1, 1, 1, 0]] + noise).astype(np.float32)
    senses = senses_of(vectors)
    assert [sorted(sense) for sense in senses] == [[3, 4, 5, 6, 7], [0, 1, 2, 8]]
    assert [sense[0] for sense in senses] == [7, 2]


def test_a_large_sense_comes_round_again_before_a_stray_hit():
    assert in_turn([np.arange(30), np.array([30, 31, 32]), np.array([33])])[:3].tolist() == [
        0,
        1,
        30,
    ]


def test_a_label_is_written_as_the_hits_write_it():
    texts = ["HMS Beagle sailed", "Voyage of HMS Beagle", "Beagle puppies", "Beagle puppies, cheap"]
    ship, dog = labelled("beagle", texts, [[0, 1], [2, 3]])
    assert (ship.text, ship.added, dog.text) == ("HMS Beagle", ("hms",), "Beagle puppies")


def test_a_word_that_other_senses_share_is_no_label():
    assert labelled("eos", ["Eos photos"] * 4, [[0, 1], [2, 3]]) == [None, None]


@given(st.lists(st.text("ab é.-'1", max_size=20).map("eos ".__add__), min_size=2, max_size=8))
def test_a_label_has_only_words_of_its_own_hits(texts):
    for label in labelled("eos", texts, [[0, 1]]):
        assert label is None or all(word in " ".join(texts[:2]) for word in label.added)
