import pytest

from qd_middleware.training.calibration import _agrees
from qd_middleware.training.observation import Observation


def searches(count, hits, agreement):
    return [Observation({"agreement": agreement}, [*map(str, range(hits))])] * count


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        (searches(30, 10, 0.4), True),
        (searches(30, 10, 0.0), False),
        (searches(5, 10, 0.0), True),
        (searches(30, 10, 0.4) + searches(100, 2, -1.0), True),
    ],
)
def test_only_many_full_pages_can_show_that_the_embedder_does_not_suit(observed, expected):
    assert _agrees(observed) is expected
