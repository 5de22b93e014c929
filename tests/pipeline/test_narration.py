import pytest

from qd_middleware.difficulty.profile import shipped_model
from qd_middleware.pipeline.narration import Page, in_words, narrate
from qd_middleware.routing.decision import Decision
from qd_middleware.util.reasons import Reason


@pytest.mark.parametrize(
    ("query", "mode", "phrases"),
    [
        ("sourdough starter", "observe", ["only observed"]),
        ("sourdough starter", "off", ["left it alone, because rescues are turned off"]),
        ("earthqauke", None, ["finds nothing", "searched for “earthquake”"]),
        (
            "how to keep a secret at night in water",
            "always",
            ["looks hard: ", "reordered the hits"],
        ),
        (
            {
                "query": {
                    "match": {"text": {"query": "zzzzqq sourdough starter", "operator": "and"}}
                }
            },
            None,
            ["finds nothing", "searched without “zzzzqq”"],
        ),
    ],
)
def test_an_explanation_says_why_and_what(middleware, query, mode, phrases):
    summary = middleware().explain(query, mode=mode).summary
    assert [phrase for phrase in phrases if phrase not in summary] == [], summary


def test_the_causes_are_the_predictors_that_point_to_hard():
    model = shipped_model()
    for each in (model, model.snapshot):
        easy = {name: each.scales[name].values[-1] for name in each.heads["difficulty"]}
        decision = Decision(difficulty=0.9, predictors=easy | {"top_variation": 0.0})
        summary = narrate(decision, model, Page(5, []), Page(5, []), observed=False)
        assert summary.startswith("This query looks hard: no hit stands out from the rest. ")


def test_no_reason_is_shown_as_its_code():
    assert [reason for reason in Reason if in_words(reason) == reason.replace("_", " ")] == []
