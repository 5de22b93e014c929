"""An index whose default search pipeline renames a field, and confines its callers to a tenant."""

import uuid

import pytest

from qd_middleware.config.settings import IndexSettings, Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.indexing import scanning
from qd_middleware.indexing.warming import follow_index
from qd_middleware.snapshot.snapshot import Snapshot
from qd_middleware.text.fields import document_text
from tests.promises.caller import Caller, shown
from tests.promises.products import any_word
from tests.promises.snapshot.test_shortlist import COUCH, HARD, caller, sizes
from tests.proxy.talk import call


@pytest.fixture(params=[False, True], ids=["strict", "ignore_missing"])
def index(request, upstream, cluster, make_store, monkeypatch):
    # The pipeline rewrites only a scroll's first page, so there must be several.
    monkeypatch.setattr(scanning, "_BATCH", 50)
    target = f"/_search/pipeline/{(name := f'qd-test-{uuid.uuid4().hex}')}"
    rename = {"field": "title", "target_field": "name", "ignore_missing": request.param}
    pipeline = {
        "request_processors": [{"filter_query": {"query": {"term": {"tenant": "acme"}}}}],
        "response_processors": [{"rename_field": rename}],
    }
    if call(upstream, "PUT", target, pipeline).status != 200:
        pytest.skip("This engine has no search pipelines.")
    index, setting = make_store(), "index.search.default_pipeline"
    cluster.indices.put_settings(index=index, body={setting: name})
    yield index
    cluster.indices.put_settings(index=index, body={setting: None})
    call(upstream, "DELETE", target)


def test_it_is_rescued_from_its_snapshot_and_stays_confined(rig, warm, state, upstream, index):
    warm(index, state)
    user = caller(rig, index)
    user.send(HARD)  # The searched fields are then known to hold words, and not vectors.
    rig[0].reset()
    reply = user.send(HARD, mode="semantic")
    assert (reply.route, sizes(rig[0])) == ("semantic", [10, None])
    assert set(reply.ids) - set(Caller(upstream, index).send(HARD).ids)
    assert set(user.send(COUCH).ids) == {"acme-0", "acme-1", "acme-2"}
    for text in ("fridge", "refrigeratr", "tall refrigerator sofa"):
        assert "freezer" not in shown(user.send({"query": any_word(text)}, mode="always"))


@pytest.mark.parametrize("fields", [(), ("title", "body")], ids=["detected", "named"])
async def test_following_holds_each_text_as_a_search_shows_it(
    upstream, cluster, index, tmp_path, fields
):
    table = {index: IndexSettings(fields=fields)}
    settings = Settings(str(tmp_path), upstream=UpstreamSettings((upstream,)), index=table)
    passes = follow_index(settings, index, seconds=0.01)
    try:
        first = await anext(passes)
        new = {"title": "Parka", "body": "A coat for the snow.", "tenant": "acme"}
        cluster.index(index=index, id="new", body=new, refresh=True)
        second = await anext(passes)
    finally:
        await passes.aclose()
    snapshot = Snapshot.open(Profiles(settings).snapshot_folder(index))
    hits = Caller(upstream, index).send({"size": 200}).json["hits"]["hits"]
    texts = {hit["_id"]: document_text(hit["_source"], snapshot.manifest.fields) for hit in hits}
    assert (first.documents, second.documents) == (len(hits) - 1, 1)
    assert [id for id, text in texts.items() if not snapshot.find(index, id, text)] == []
