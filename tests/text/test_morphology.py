import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.text.morphology import is_suffixed, morphemes


@pytest.mark.parametrize(
    ("word", "cut"),
    [
        ("additionally", "add ition al ly"),  # The 2005 paper's own example.
        ("unhappiness", "un happy ness"),
        ("Swimmers", "swim er"),
        ("production", "pro duce tion"),
        ("earthquakes", "earth quake"),
        ("quantify", "quant ify"),
        ("postmenopausal", "post menopause al"),
    ],
)
def test_derived_words_are_segmented(word, cut):
    assert morphemes(word) == tuple(cut.split())


@pytest.mark.parametrize("word", ["cats", "walked", "corner", "carpet", "uncle", "xr2040", "the"])
def test_inflection_and_chance_resemblance_do_not_count(word):
    assert len(morphemes(word)) == 1


@pytest.mark.parametrize(
    ("word", "suffixed"), [("limitations", True), ("blorfiness", True), ("congress", False)]
)
def test_a_suffix_needs_no_known_base(word, suffixed):
    assert is_suffixed(word) is suffixed


@given(st.lists(st.sampled_from(["un", "re", "act", "ion", "al", "y", "e", "n", "s", "é"])))
def test_any_string_has_at_least_one_morpheme(pieces):
    assert 1 <= len(morphemes("".join(pieces))) <= max(1, len("".join(pieces)))
