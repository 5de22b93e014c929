import pytest

from qd_middleware.text.parsing import MAX_TEXT_LENGTH, depth, in_sentence_case, link_span, parse
from qd_middleware.util.errors import QdError

# The 2005 paper's figures 1 and 2, as the position of each word's head.
#            Term limitations for members of the US congress
TOPIC_158 = [1, None, 1, 2, 3, 7, 7, 4]
#            Use of mutual funds in an individual 's retirement strategy
TOPIC_171 = [None, 0, 3, 1, 0, 6, 9, 6, 9, 4]


@pytest.mark.parametrize(("heads", "levels"), [(TOPIC_158, 5), (TOPIC_171, 4), ([None], 0)])
def test_depth_of_the_papers_trees(heads, levels):
    assert depth(heads) == levels


@pytest.mark.parametrize(("heads", "span"), [(TOPIC_158, 10 / 7), (TOPIC_171, 19 / 9), ([None], 0)])
def test_link_span_of_the_papers_trees(heads, span):
    assert link_span(heads) == pytest.approx(span)


@pytest.mark.parametrize(
    ("text", "heads"),
    [
        ("Term limitations for members of the US congress", TOPIC_158),
        ("Use of Mutual Funds in an Individual's Retirement Strategy", TOPIC_171),
    ],
)
def test_spacy_finds_the_papers_trees(text, heads):
    assert [token.head for token in parse(text)] == heads


def test_punctuation_takes_no_place():
    assert [token.text for token in parse('"oil" spills , (cleanup)')] == [
        "oil",
        "spills",
        "cleanup",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Oil Spills in Alaska", "oil spills in Alaska"),
        ("OIL SPILLS IN ALASKA AND NATO", "oil spills in Alaska and NATO"),
        ("The WHO And Malaria", "the WHO and malaria"),
        ("books written by Stephen King in winter", "books written by Stephen King in winter"),
    ],
)
def test_headline_capitals_are_undone_but_names_stay(text, expected):
    assert in_sentence_case(text) == expected


def test_an_overlong_text_is_refused():
    with pytest.raises(QdError, match="too long"):
        parse("a" * (MAX_TEXT_LENGTH + 1))
