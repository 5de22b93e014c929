import gzip

import pytest

from qd_middleware.dsl.replies import Glance, failed_items, glance, whole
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
def test_a_glance_reads_scores_and_the_total(body, seen):
    assert glance(Reply(200, (("Content-Encoding", "gzip"),), gzip.compress(body))) == Glance(*seen)


@pytest.mark.parametrize(
    ("status", "body"),
    [(429, b"{}"), (200, b'{"timed_out":true}'), (200, b'{"_shards":{"failed":1}}')],
)
def test_a_partial_reply_is_no_evidence(status, body):
    assert glance(Reply(status, (), body)) is None
    assert not whole(Reply(status, (), body))


def test_a_source_with_comments_is_not_a_failure():
    assert whole(Reply(200, (), b'{"hits":{"hits":[{"_source":{/* as indexed */}}]}}'))


def test_failed_items_are_numbered():
    body = b'{"responses":[{},{"error":{"type":"x"}},{"_shards":{"failed":1}}]}'
    assert failed_items(Reply(200, (), body)) == {1, 2}
