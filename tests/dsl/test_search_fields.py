import pytest

from qd_middleware.dsl.search_fields import (
    BY_NAME,
    SearchFields,
    detect_search_fields,
    may_be_detected,
)
from qd_middleware.text.languages import ENGLISH

SENTENCE = "It keeps the rain off a small table in the garden."


@pytest.mark.parametrize(
    "field",
    [
        "title^3",
        "post_title",
        "productName",
        "body_html",
        "title.en",
        "reviews.text",
        "*.analyzed",
        "t*",
        "*",
    ],
)
def test_a_heading_or_prose_is_known_by_its_name(field):
    assert field in BY_NAME


@pytest.mark.parametrize(
    "field",
    [
        "customer_name",
        "assignee",
        "title.keyword",
        "title.raw",
        "user.name.text",
        "content_type",
        "status_text",
        "*_id",
        "*.keyword",
        "customer_*",
    ],
)
def test_a_field_of_values_is_no_search_field_whatever_a_sample_shows(field):
    assert field not in BY_NAME
    assert field not in SearchFields(detect_search_fields([{field: SENTENCE}], ENGLISH))


@pytest.mark.parametrize("field", ["name", "job_title", "notes"])
def test_any_other_field_waits_for_a_sample(field):
    assert (field in BY_NAME, may_be_detected(field)) == (False, True)


@pytest.mark.parametrize(
    ("source", "found"),
    [
        (
            {"name": "Oak garden table", "notes": SENTENCE, "supplier": "Acme Steel Works Ltd"},
            ("name", "notes"),
        ),
        ({"name": "Maria Hernandez", "bio": SENTENCE}, ("bio",)),
        ({"name": "Garden table", "title": "Invoice"}, ("title",)),
        ({"本文": "東京の地図と観光案内をまとめた一冊です"}, ("本文",)),
    ],
)
def test_a_sample_shows_the_heading_and_the_prose(source, found):
    assert detect_search_fields([source], ENGLISH) == found


def test_fields_that_the_operator_sets_replace_the_usual_ones():
    fields = SearchFields(("brand", "attributes.*"), only_these=True)
    assert all(name in fields for name in ("brand", "brand.ngram", "attributes.colour", "*"))
    assert not any(name in fields for name in ("title", "brand.keyword"))
