"""What the snapshot says about a query's words, for documents that hold them or are near them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qd_middleware.candidates.shortlist import shortlist
from qd_middleware.candidates.source import Document, Pool
from qd_middleware.candidates.word_matches import occurrences
from qd_middleware.config.settings import EmbedderSettings
from qd_middleware.embedding.embedder import Embedder
from qd_middleware.predictors.catalogue import PREDICTORS
from qd_middleware.predictors.evidence import Evidence, Need
from qd_middleware.rerank.shortlist_signals import shortlist_signals
from qd_middleware.snapshot.snapshot import Snapshot
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.terms import content_codes

TEXTS = {
    "sofa": "A grey sofa, the couch with three seats and soft cushions",
    "settee": "A grey settee with two seats and soft cushions",
    "tap": "A grey kitchen tap that will not leak",
    "bread": "Simple sourdough bread for beginners",
    "sums": "Simple sums for children",
    "penguins": "Penguins hunt krill under the Antarctic ice",
    "chicks": "Penguins feed their chicks",
    "secret": "The nightingale sofa with soft cushions",
    **{f"lamp{n}": f"Brass lamp, model {n}" for n in range(8)},
}


@pytest.fixture(scope="module")
def listed(warm, make_index, tmp_path_factory):
    index = make_index({id: {"text": text} for id, text in TEXTS.items()})
    warm(index, state := tmp_path_factory.mktemp("signals"))
    snapshot = Snapshot.open(state / "indices" / index / "snapshot")
    embedder = Embedder(EmbedderSettings())

    def of(text, scores, with_neighbours=False):
        documents = [Document(index, id, TEXTS[id]) for id in scores]
        hits = Pool(documents, np.array([*scores.values()], float), len(scores))
        words = content_codes(text, ENGLISH)
        return shortlist(hits, snapshot, embedder.query(text), words, with_neighbours)

    return of


def predicted(text, candidates):
    evidence = Evidence(text, ENGLISH, candidates.hits.scores, shortlist=candidates)
    return {name: p(evidence) for name, p in PREDICTORS.items() if Need.SNAPSHOT in p.needs}


def test_a_document_near_a_missing_word_covers_more_than_one_far_from_it(listed):
    candidates = listed("grey couch", {"sofa": 3, "tap": 1, "settee": 1})
    sofa, tap, settee = candidates.soft_coverage
    assert candidates.coverage[1] == candidates.coverage[2]
    assert tap < settee < sofa == pytest.approx(1)


def test_a_word_that_carries_the_meaning_outweighs_another_as_rare(listed):
    candidates = listed("simple penguins", {"sums": 1, "chicks": 1})
    assert candidates.coverage[0] == candidates.coverage[1]
    assert candidates.soft_coverage[0] < candidates.soft_coverage[1]


def test_a_word_that_only_hidden_documents_hold_is_like_one_that_none_holds(listed):
    hidden = listed("grey nightingale", {"sofa": 2, "tap": 1})
    absent = replace(hidden, query_words=content_codes("grey skylark", ENGLISH))
    signals = [shortlist_signals(each, ENGLISH) for each in (hidden, absent)]
    assert np.allclose([*signals[0].values()], [*signals[1].values()])
    assert predicted("", hidden) == pytest.approx(predicted("", absent), nan_ok=True)


def test_neighbours_do_not_move_the_predictors(listed):
    alone, joined = (listed("soft couch", {"sofa": 2, "settee": 1}, each) for each in (False, True))
    assert joined.neighbours
    assert predicted("", alone) == pytest.approx(predicted("", joined), abs=1e-5, nan_ok=True)


def test_a_query_of_stop_words_has_finite_signals(listed):
    signals = shortlist_signals(listed("the with", {"sofa": 2, "settee": 1}, True), ENGLISH)
    assert np.isfinite([*signals.values()]).all()


def test_better_matches_that_are_not_among_the_hits_show_a_narrow_filter(listed):
    assert listed("grey sofa lamp", {"lamp0": 1}, True).is_narrow


def test_a_hit_that_scored_on_stop_words_shows_no_narrow_filter(listed):
    scores = {"sofa": 9, "settee": 1.5, "tap": 1, "lamp0": 0.4}
    assert not listed("the grey lamp", scores, True).is_narrow


@given(st.sets(st.sampled_from([1, 2, 4097, 8193, 2**32 - 1])), st.data())
def test_words_that_share_their_last_bits_are_told_apart(wanted, data):
    text = data.draw(st.lists(st.sampled_from([1, 2, 3, 4097, 8193, 2**32 - 1])))
    words = np.array(sorted(wanted), np.uint32)
    places, which = occurrences(words, np.array(text, np.uint32))
    found = [*zip(places.tolist(), words[which].tolist(), strict=True)]
    assert found == [(place, word) for place, word in enumerate(text) if word in wanted]
