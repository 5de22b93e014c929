import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.text.importance import Kind, tokens
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.terms import Terms


def test_the_terms_of_a_pool_follow_the_language_that_is_given():
    german = dataclasses.replace(ENGLISH, name="german", stop_words=frozenset({"die"}))
    texts = ["die Katzen", "die Katze"]
    assert Terms("Katze", texts, german).shape == (2, 1)
    assert Terms("Katze", texts, ENGLISH).shape == (2, 3)


@pytest.mark.parametrize(
    ("text", "negated"),
    [
        ("cookies without peanuts or milk", {"peanuts", "milk"}),
        ("Gluten-Free bread", {"gluten"}),
        ("sugarfree gum", {"sugar"}),
        ("soap free of perfume", {"perfume"}),
        ("no sugar. Oat biscuits", {"sugar"}),
        ("cookies -peanut", {"peanut"}),
        ("free shipping on knots and notes, heavy-duty", set()),
    ],
)
def test_what_a_text_negates(text, negated):
    assert ENGLISH.negated(text) == negated


def test_a_mistyped_negation_is_still_one():
    assert ENGLISH.has_negation("cookies witout peanut")


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("portable water heater for camping", "MODIFIER NOUN HEAD NOUN"),
        ("6 ft. step ladder 300lb", "SIZE NOUN HEAD SIZE"),
        ("iphone 15 case 3/4", "NOUN NUMBER HEAD SIZE"),
        ("garbage can", "NOUN HEAD"),
    ],
)
def test_the_part_that_each_word_plays(text, kinds):
    assert [token.kind for token in tokens(text.split(), ENGLISH)] == [
        Kind[k] for k in kinds.split()
    ]


@given(
    st.lists(st.sampled_from(["", "6", "ft", "in", "for", "red", "fan", "-", "4x8", "é", "the"]))
)
def test_tokens_take_each_term_at_most_once_and_in_order(terms):
    places = [place for token in tokens(terms, ENGLISH) for place in token.places]
    assert places == sorted(set(places))
    assert all(0 <= place < len(terms) for place in places)
