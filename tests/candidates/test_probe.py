"""The top ten that spelling fetches along with its counts."""

import pytest

from qd_middleware.candidates.probe import top_hits_body
from qd_middleware.cluster.admission import Budget
from qd_middleware.cluster.connection import Cluster
from qd_middleware.cluster.layout import Layout
from qd_middleware.cluster.searcher import Searcher
from qd_middleware.cluster.side_requests import SideRequests
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.http.offline import search_request
from qd_middleware.http.upstream import Upstream
from tests.dsl.reading import read
from tests.promises.caller import Caller


@pytest.mark.parametrize("order", ["asc", "desc"])
async def test_the_top_ten_fetched_ahead_break_ties_as_the_caller_does(upstream, make_index, order):
    index = make_index({str(n): {"title": "desk fan", "price": n * 7 % 30} for n in range(30)})
    body = {"query": {"match": {"title": "fan"}}, "sort": ["_score", {"price": order}]}
    search = read(search_request(index, body))
    async with Upstream(UpstreamSettings((upstream,))) as engine:
        side = SideRequests(Cluster(engine, pauses=False), search.envelope, Budget(None))
        _, ahead = await Searcher(side, search.queries).counts_and_hits(
            [search.queries.words("desk")], top_hits_body(search, Layout(2, ("title",)))
        )
    assert [hit.id for hit in ahead.hits.hits] == Caller(upstream, index).send(body).ids
    assert all(hit.score for hit in ahead.hits.hits)
