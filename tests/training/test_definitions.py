import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.training.definitions import Definition, parse_definition
from qd_middleware.util.errors import QdError

SCORES = [0.0, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1.0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("percentile:50", "hard hard hard hard easy easy easy easy"),
        ("percentile:25,50,75", "very_hard very_hard hard hard easy easy very_easy very_easy"),
        ("threshold:0", "hard easy easy easy easy easy easy easy"),
        ("threshold:0.1,0.5", "hard hard medium medium medium easy easy easy"),
        ("gap:0.1,0.9", "very_hard very_hard - - - - very_easy very_easy"),
        ("gap:0,0.3,0.5,1", "hard - - medium medium - - easy"),
        ("combined:0.3@25", "hard hard easy easy easy easy easy easy"),
        ("combined:0@25", "hard easy easy easy easy easy easy easy"),
        ("combined:0@25,0.5@75", "hard - medium medium medium - easy easy"),
    ],
)
def test_labels(text, expected):
    assert [label or "-" for label in parse_definition(text).labels(SCORES)] == expected.split()


def test_several_systems_are_averaged():
    scores = [[0.1, 0.1, 0.1], [0.0, 0.0, 0.6]]
    assert parse_definition("threshold:0.1").labels(scores) == ["hard", "easy"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("median", "no such kind"),
        ("threshold:", "missing"),
        ("threshold:nan", "numbers"),
        ("threshold:0.5,0.1", "rising"),
        ("percentile:100", "between 0 and 100"),
        ("gap:0.1", "two thresholds"),
        ("combined:0.1", "missing"),
    ],
)
def test_a_bad_definition_is_explained(text, cause):
    with pytest.raises(QdError, match=f"{cause}.*Write it like"):
        parse_definition(text)


@given(st.sets(st.integers(1, 99), min_size=1, max_size=8), st.booleans(), st.booleans())
def test_a_definition_survives_text_and_json(cuts, by_percentile, by_threshold):
    percentiles = tuple(map(float, sorted(cuts)))
    thresholds = tuple(cut / 100 for cut in percentiles)
    definition = Definition(
        percentiles * (by_percentile or not by_threshold), thresholds * by_threshold
    )
    assert parse_definition(str(definition)) == definition
    assert msgspec.json.decode(msgspec.json.encode(definition), type=Definition) == definition
