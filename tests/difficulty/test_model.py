import math
import os
import time

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from qd_middleware.cluster.layout import Layout
from qd_middleware.config.settings import Settings
from qd_middleware.difficulty import profile
from qd_middleware.difficulty.model import QUARTILES, Model, Scale
from qd_middleware.difficulty.profile import Calibration, Profiles, shipped_model
from qd_middleware.rerank.guard import Guard
from qd_middleware.training.calibration import sampled
from qd_middleware.training.fitting import Judged, fit
from qd_middleware.training.observation import Observation
from qd_middleware.util.files import write_atomically


def rows(count, scale=1.0):
    chance = np.random.default_rng(0)
    names = {name for head in shipped_model().heads.values() for name in head}
    return [{name: scale * chance.random() for name in sorted(names)} for _ in range(count)]


@given(st.lists(st.floats(-1e6, 1e6), min_size=5), st.floats(-2e6, 2e6), st.floats(0, 1e6))
def test_a_percentile_never_falls_as_the_value_rises(sample, value, rise):
    scale = Scale.of(sample)
    assert 0 <= scale.percentile(value) <= scale.percentile(value + rise) + 1e-9 <= 1 + 1e-9


def test_a_value_that_every_query_shares_is_at_the_middle():
    assert Scale.of([1.0] * 9).percentile(1.0) == 0.5


def test_calibration_makes_the_classes_quarters_whatever_the_scale():
    sample = rows(400, scale=1000)
    model = shipped_model().scaled_to(sample)
    labels = [model.assess(row)[1] for row in sample]
    assert [labels.count(name) for name in QUARTILES] == pytest.approx([100] * 4, abs=5)


def test_drawn_queries_move_a_scale_by_their_ratio_to_the_training_collections():
    model = shipped_model()
    shifted = model.shifted_by([{"top_score": 3 * model.drawn["top_score"]}])
    assert shifted.centred("top_score", {"top_score": 12}) == pytest.approx(
        model.centred("top_score", {"top_score": 4})
    )


def test_a_model_of_format_1_ranks_and_classifies_as_it_did(profiles):
    weights = {"score": 0.25, "proximity": 0.1, "cosine": 0.4, "like_words": 0.3}
    old = replace(
        shipped_model(), format=1, ranking=dict.fromkeys(shipped_model().ranking, weights)
    )
    profiles.save("docs-1", old)
    model = profiles.of("docs-1").model
    assert model.ranking["semantic"] == {"score": 1, "proximity": 0.1, "cosine": 4, "like_words": 6}
    assert [model.assess(row) for row in rows(20)] == [old.assess(row) for row in rows(20)]


def test_a_fields_file_of_format_1_is_read(profiles):
    write_atomically(profiles.path("docs-1", Layout), b'{"format":1,"fields":["title","text"]}')
    assert profiles.of("docs-1").layout.fields == ("title", "text")


def test_a_missing_predictor_counts_for_nothing():
    assert shipped_model().total("difficulty", {"top_score": math.nan}) == 0


def test_fitting_finds_the_signal_that_tells_relevance():
    chance, judged = np.random.default_rng(0), []
    for values in rows(150):
        grades = (chance.random(20) < 0.2).astype(int)
        signals = {"cosine": -grades + chance.normal(0, 0.3, 20), "score": chance.normal(size=20)}
        guard = Guard(none := np.zeros(20, bool), False, none, none, 20, none)
        observation = Observation(
            values, [*map(str, range(20))], {"semantic": signals}, "semantic", guard=guard
        )
        judged.append(Judged.of(observation, dict(zip(observation.ids, grades, strict=True))))
    shipped = shipped_model().ranking["semantic"]
    weights = fit(shipped_model(), [judged]).ranking["semantic"]
    assert weights["cosine"] < 0 < shipped["cosine"]
    assert abs(weights["score"]) < shipped["score"] / 2


def test_a_sample_of_a_long_log_reaches_its_end():
    sample = sampled(map(str, range(10_000)), 200)
    assert len(sample) == 200
    assert 4_000 < np.mean([*map(int, sample)]) < 6_000


@pytest.fixture
def profiles(tmp_path, monkeypatch):
    monkeypatch.setattr(profile, "_CHECK_SECONDS", 0)
    return Profiles(Settings(str(tmp_path)).naming("docs-*"))


def test_a_new_model_is_picked_up_without_a_restart(profiles):
    assert profiles.of("docs-1").model == shipped_model()
    other = Profiles(profiles._settings)
    other.save("docs-*", replace(shipped_model(), about="For the pattern."))
    assert profiles.of("docs-1").model.about == "For the pattern."
    other.save("docs-1", replace(shipped_model(), about="Its own."))
    assert profiles.of("docs-1").model.about == "Its own."


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text[:200],
        lambda text: text.replace(b'"format":2', b'"format":3'),
        lambda text: text.replace(b'"uef"', b'"unheard_of"'),
    ],
    ids=["cut short", "later format", "unknown predictor"],
)
def test_a_bad_model_is_named_and_the_shipped_one_serves(profiles, change, caplog):
    path = profiles.save("docs-1", replace(shipped_model(), about="Mine."))
    path.write_bytes(change(path.read_bytes()))
    assert profiles.of("docs-1").model == shipped_model()
    assert str(path) in caplog.text


def test_an_index_name_cannot_leave_the_state_folder(profiles, tmp_path):
    for name in ("..", "../../x", "a/b"):
        assert profiles.path(name, Model).resolve().parent.parent == tmp_path / "indices"


def test_a_file_dated_in_the_future_does_not_outdate_every_decision(profiles):
    path = profiles.save("docs-1", shipped_model())
    os.utime(path, (time.time() + 1e6,) * 2)
    assert profiles.of("docs-1").changed_at <= time.time()


def test_format_1_calibration_opens():
    text = b'{"format":1,"rows":[{"top_score":2.0,"retired":1}],"drawn":true,"embedder_suits":true}'
    model = msgspec.json.decode(text, type=Calibration).applied_to(shipped_model())
    assert model.scales["top_score"] != shipped_model().scales["top_score"]
