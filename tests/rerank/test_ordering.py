import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.candidates.source import Document, Pool
from qd_middleware.predictors.evidence import Evidence
from qd_middleware.rerank.ordering import Guard, pins
from qd_middleware.rerank.signals import expansion_signals, proximity
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.terms import Terms

PROSE = " is one of the things that a town may put on the roof of a school or of a barn in spring"


def evidence(query, texts):
    made = Evidence(query, ENGLISH, np.arange(len(texts), 0, -1.0))
    made.terms = Terms(query, texts, ENGLISH)
    return made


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
    titles = ["oak desk lamp", "oak desk", "desk lamp in oak", "pine lamp"]
    guard = Guard.of(evidence("oak desk lamp", titles))
    assert guard.order(np.array([1.0, 4.0, 2.0, 3.0])).tolist() == [2, 0, 1, 3]


def test_a_model_number_is_matched_literally_in_long_documents_too():
    texts = [title + PROSE for title in ("drill XR-2040", "drill XR-2050")]
    assert Guard.of(evidence("XR-2040 drill", texts)).order(np.array([0.0, 1.0])).tolist() == [0, 1]


def test_a_top_hit_with_every_word_in_its_heading_stays_in_the_top_three():
    texts = ["solar panel" + PROSE] + ["solar" + PROSE] * 5
    assert Guard.of(evidence("solar panels", texts)).order(np.arange(6.0)).tolist()[:3] == [5, 4, 0]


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
