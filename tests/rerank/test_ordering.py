import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.candidates.source import Document, Pool
from qd_middleware.predictors.evidence import Evidence
from qd_middleware.rerank.guard import Guard
from qd_middleware.rerank.ordering import pins
from qd_middleware.rerank.signals import expansion_signals, proximity
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.terms import Terms

PROSE = " is one of the things that a town may put on the roof of a school or of a barn in spring"


def evidence(query, texts):
    made = Evidence(query, ENGLISH, np.arange(len(texts), 0, -1.0))
    made.terms = Terms(query, texts, ENGLISH)
    return made


def guard_of(query, texts):
    documents = [Document("i", str(n), text, text == query) for n, text in enumerate(texts)]
    made = evidence(query, texts)
    return Guard.of(made, Pool(documents, made.scores, len(texts)))


@given(st.lists(st.sampled_from([0.25, 1.0, 1.5, 9.0]), min_size=2, max_size=80), st.randoms())
def test_pins_give_the_new_order_on_the_clusters_scale_even_through_ties(scores, chance):
    scores = np.sort(scores)[::-1]
    pool = Pool([Document("i", str(n), "") for n in range(len(scores))], scores, len(scores))
    order = chance.sample(range(len(scores)), len(scores))
    final = scores.astype(np.float32)
    for pin in pins(pool, np.array(order)):
        final[int(pin.id)] = pin.score
    assert np.argsort(-final, kind="stable")[:20].tolist() == order[:20]
    assert np.allclose(np.sort(final)[::-1], scores, rtol=1e-3)


def test_among_titles_every_full_match_stays_above_the_partial_ones():
    titles = ["tall oak desk lamp", "oak desk", "desk lamp in oak", "pine lamp"]
    guard = guard_of("oak desk lamp", titles)
    assert guard.order(np.array([1.0, 4.0, 2.0, 3.0])).tolist() == [2, 0, 1, 3]


def test_a_model_number_is_matched_literally_in_long_documents_too():
    texts = [title + PROSE for title in ("drill XR-2040", "drill XR-2050")]
    assert guard_of("XR-2040 drill", texts).order(np.array([0.0, 1.0])).tolist() == [0, 1]


def test_a_top_hit_with_every_word_in_its_heading_stays_in_the_top_three():
    texts = ["solar panel" + PROSE] + ["solar" + PROSE] * 5
    assert guard_of("solar panels", texts).order(np.arange(6.0)).tolist()[:3] == [5, 4, 0]


def test_proximity_counts_query_words_near_one_another_within_a_document():
    terms = Terms(
        "solar panel", ["a panel of solar cells", "solar" + PROSE + " panel", "solar"], ENGLISH
    )
    near, far, alone = proximity(terms)
    assert near > far == alone


def test_feedback_ignores_a_word_that_only_one_example_has():
    texts = ["tide moon zebra zebra zebra" + PROSE, "tide moon" + PROSE, "tide" + PROSE]
    made = evidence("tide", texts)
    words = made.terms.spell(expansion_signals(made, made.scores)[1])
    assert words[0] == "moon"
    assert "zebra" not in words


@given(st.permutations(range(6)))
def test_an_exact_match_never_falls(scores):
    texts = ["desk lamp", "red desk lamp", "desk lamp shade", "desk lamp", "lamp", "desk"]
    order = guard_of("desk lamp", texts).order(np.array(scores, float)).tolist()
    assert sorted(order) == list(range(6))
    assert (order[0], order.index(3) <= 3) == (0, True)


@pytest.mark.parametrize(
    "query", ["biscuits without sugar", "sugar-free biscuits", "biscuits no sugar"]
)
@given(scores=st.permutations(range(5)))
def test_what_the_query_negates_never_rises(query, scores):
    texts = ["oat biscuits", "biscuits, no added sugar", "sugar biscuits", "rye biscuits", "sugars"]
    order = guard_of(query, texts).order(np.array(scores, float)).tolist()
    assert order.index(1) <= 1 < order.index(2)
    assert order[-1] == 4
