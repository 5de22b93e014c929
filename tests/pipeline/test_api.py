import pytest

import qd_middleware
from qd_middleware import Middleware, QdError
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.offline import client

HARD = "trouble falling asleep at night"


def test_the_public_names():
    assert [getattr(qd_middleware, name).__name__ for name in qd_middleware.__all__] == [
        *("Case", "Decision", "Evidence", "Middleware", "Need", "Proposal", "QdError", "Result"),
        *("Stage", "Strategy", "analyze", "predictor", "register_predictor", "register_strategy"),
    ]


@pytest.fixture(params=["opensearch-py", "elasticsearch"])
def own_client(request, cluster, upstream):
    return cluster if request.param == "opensearch-py" else client(UpstreamSettings((upstream,)))


def test_around_a_client_it_answers_as_it_does_from_a_url(middleware, own_client):
    expected = middleware().search(HARD, mode="always")
    result = middleware(cluster=own_client).search(HARD, mode="always")
    assert "semantic" in result.decision.route
    assert result.decision.difficulty == pytest.approx(expected.decision.difficulty)
    assert result.response["hits"] == expected.response["hits"]


def test_a_clients_error_names_the_cause(middleware, own_client):
    with pytest.raises(QdError, match='no index "qd-test-absent"'):
        middleware(cluster=own_client, index="qd-test-absent").search({"query": {"match_all": {}}})


async def test_it_works_inside_a_running_loop_as_in_a_notebook(middleware, sample):
    report = middleware().evaluate(sample, measures=["nDCG@10"])
    assert report.systems["routed"]["nDCG@10"] > report.systems["baseline"]["nDCG@10"] > 0


def test_something_that_is_no_client_is_refused():
    with pytest.raises(QdError, match="Give a URL"):
        Middleware(object(), "docs")


def test_a_closed_one_says_so(middleware):
    qd = middleware()
    qd.close()
    with pytest.raises(QdError, match="closed"):
        qd.assess(HARD)
