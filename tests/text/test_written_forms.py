import pytest

from qd_middleware.text.languages import ENGLISH, LANGUAGES
from qd_middleware.text.quantities import quantities
from qd_middleware.text.synonyms import rules
from qd_middleware.text.written_forms import key_of


def agree(first, second, language=ENGLISH):
    [one], [other] = quantities(first, language), quantities(second, language)
    return one.agrees_with(other)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("6ft", "six feet"),
        ("1-1/2 in.", '1.5"'),
        ("½ inch", ".5in"),
        ("4,000-watt", "4000w"),
        ("2x4", "2 in. x 4 in."),
        ("20 by 30 cm", "20cm×30cm"),
    ],
)
def test_one_quantity_written_two_ways(first, second):
    assert agree(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [("6ft", "6 in"), ("2x4", "4x2"), ("2x4 ft", "2 in. x 4 in."), ("1/2 in", "1-1/2 in")],
)
def test_two_quantities(first, second):
    assert not agree(first, second)


def test_another_languages_numbers_and_decimal_comma():
    assert agree("zwei liter", "2,0l", LANGUAGES["german"])


@pytest.mark.parametrize("text", ["xr-20v", "python 3.10", "1/0 in", "6 grams2", "9" * 50 + "ft"])
def test_what_is_no_quantity(text):
    assert [*quantities(text, ENGLISH)] == []


def test_a_key_ignores_accents_and_separators_but_not_one_between_digits():
    assert (key_of("łódź"), key_of("xr-2040"), key_of("sailor’s")) == ("lodz", "xr2040", "sailors")
    assert key_of("a1-23") != key_of("a12-3")


def test_solrs_format():
    read = rules(("# seats\ncouch, Sofa\n\nflat screen, telly => tv",))
    assert read.forms[("sofa",)] == ("couch",)
    assert read.forms[("flat", "screen")] == ("tv",)
    assert read.replaced == {("flat", "screen"), ("telly",)}


def test_a_bad_rule_is_quoted():
    with pytest.raises(ValueError, match='"tv =>" should read'):
        rules(("tv =>",))
