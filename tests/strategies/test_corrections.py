"""The noisy channel's choices, on counts given by hand."""

import pytest

from qd_middleware.strategies.corrections import SURE, WORTH_SUGGESTING, Change, Guess, Support
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.typos import typo_cost


def odds(typed, meant, documents, paired=0, as_typed=0, change=Change.TYPO, **context):
    counts = Support(as_typed), Support(documents, paired)
    guess = Guess(0, len(typed), typed, meant, change, *counts, typo_cost(typed, meant), **context)
    return guess.log_odds(1000, ENGLISH)


def test_a_small_typo_of_a_common_word_beats_the_word_as_typed():
    assert odds("bateries", "batteries", 30) > SURE > odds("bateries", "barriers", 30)


def test_standing_beside_a_neighbour_decides_between_equal_guesses():
    assert odds("sneep", "sheep", 5, paired=3) > odds("sneep", "steep", 5)


def test_a_capital_speaks_for_the_word_as_typed():
    assert odds("kitan", "kitten", 5, capitalised=True) < odds("kitan", "kitten", 5)


def test_in_a_sentence_a_rare_word_that_suits_no_neighbour_is_given_more_credit():
    in_place = {"before": "small", "after": "swim", "in_a_sentence": True}
    assert odds("salpas", "salads", 5, **in_place) < odds("salpas", "salads", 5, before="small")
    assert odds("bateries", "batteries", 30, **in_place) > SURE


def test_a_real_word_changes_only_to_one_that_suits_its_neighbour():
    assert odds("real", "reel", 9, paired=2) > SURE > WORTH_SUGGESTING > odds("real", "reel", 900)


def test_a_typo_that_documents_share_is_corrected_but_not_the_other_way():
    assert odds("commerical", "commercial", 20, as_typed=2) > SURE
    assert odds("commercial", "commerical", 20, as_typed=2) < WORTH_SUGGESTING


def test_a_word_is_no_shared_typo_of_one_that_the_documents_hold_as_seldom():
    assert odds("borte", "borne", 1, paired=1, as_typed=1, before="year") < SURE


def test_a_negation_keeps_its_sense():
    assert odds("unsweetend", "sweetend", 900, paired=900) < WORTH_SUGGESTING


@pytest.mark.parametrize(("more", "added"), [(60, True), (10, False)])
def test_another_notation_is_added_if_it_adds_enough(more, added):
    found = odds("shower head", "showerhead", more, as_typed=100, change=Change.NOTATION)
    assert (found > SURE) is added
