import gzip

import pytest

from qd_middleware.dsl.replies import CallersResult, is_complete, item_statuses, parsed
from qd_middleware.http.messages import Reply


@pytest.mark.parametrize(
    ("body", "seen"),
    [
        (b'{"hits":{"total":{"value":7},"hits":[{"_score":2,"_source":{"n":1e400}}]}}', ([2], 7)),
        (b'{"hits":{"total":7,"hits":[{"_score":null}]}}', ([], 7)),
        (b'{"count":3}', ([], 3)),
        (b"{}", ([], None)),
    ],
)
def test_a_result_has_scores_and_a_total(body, seen):
    reply = Reply(200, (("Content-Encoding", "gzip"),), gzip.compress(body))
    result = parsed(reply, CallersResult)
    assert ([hit.score for hit in result.hits.hits if hit.score], result.total) == seen


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (429, b"{}"),
        (200, b'{"timed_out":true}'),
        (200, b'{"_shards":{"failed":1}}'),
        (200, b'{"_clusters":{"total":2,"skipped":1}}'),
    ],
)
def test_a_partial_reply_is_not_complete(status, body):
    assert not is_complete(Reply(status, (), body))


def test_a_source_with_comments_is_not_a_failure():
    assert is_complete(Reply(200, (), b'{"hits":{"hits":[{"_source":{/* as indexed */}}]}}'))


def test_each_item_of_a_batch_has_a_status():
    body = b'{"responses":[{},{"error":{"type":"x"}},{"_shards":{"failed":1}}]}'
    assert [each.complete for each in item_statuses(Reply(200, (), body))] == [True, False, False]
