import pytest

from qd_middleware.text.typos import begins_a_word, dictionary_neighbours, typo_cost


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("fotograf", "photograph"),
        ("nowledge", "knowledge"),
        ("stoping", "stopping"),
        ("citys", "cities"),
    ],
)
def test_the_dictionary_offers_what_sounds_alike(typed, meant):
    assert meant in dictionary_neighbours(typed)


def test_a_slip_that_keeps_the_sound_costs_less():
    assert typo_cost("sement", "cement") < typo_cost("dement", "cement")


@pytest.mark.parametrize(
    ("letters", "begins"), [("efficien", True), ("sleepin", True), ("efficenc", False)]
)
def test_the_beginnings_of_words(letters, begins):
    assert begins_a_word(letters) is begins
