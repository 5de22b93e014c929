import json

import pytest
from msgspec.structs import replace

from qd_middleware.config.cache import CacheSettings
from qd_middleware.config.settings import Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.difficulty.profile import Calibration, Profiles
from qd_middleware.embedding.embedder import Embedder
from qd_middleware.http.offline import search_request
from qd_middleware.indexing import building
from qd_middleware.indexing.publishing import publishing
from qd_middleware.indexing.warming import Slice, warm_index
from qd_middleware.pipeline.factory import open_pipeline
from qd_middleware.util.errors import QdError

DOCS = {str(n): {"title": f"Tap {n}", "text": f"how to fix a tap in {n} steps"} for n in range(40)}


@pytest.fixture(scope="module")
def index(make_index):
    return make_index(DOCS | {"bare": {"price": 3}}, settings={"number_of_shards": 3})


@pytest.fixture
def settings(upstream, tmp_path):
    return Settings(state=str(tmp_path), upstream=UpstreamSettings((upstream,)))


def test_the_command_reports_what_it_did(qd, upstream, index):
    result = qd("warm", "--index", index, "--upstream", upstream, "--json", check=True)
    counts = {"documents": 41, "embedded": 40, "cached": 0, "empty": 1, "passages": 0}
    facts = {"index": index, "fields": ["title", "text"], "calibrated": True}
    assert (json.loads(result.stdout), "qd train" in result.stderr) == (facts | counts, False)


def test_the_command_says_when_the_model_will_not_use_a_snapshot(qd, upstream, settings, index):
    profiles = Profiles(settings)
    profiles.save(index, replace(profiles.of(index).model, snapshot=None))
    result = qd("warm", "--index", index, "--upstream", upstream, "--state", settings.state)
    assert (result.returncode, "Run `qd train` again" in result.stderr) == (0, True)


async def test_a_text_that_lacks_only_its_passages_counts_as_cached(
    settings, make_index, monkeypatch
):
    index = make_index({"1": {"text": " ".join(f"step {n}" for n in range(100))}})
    with monkeypatch.context() as patch:
        patch.setattr(building, "passages", lambda heading, text: [])
        await warm_index(settings, index, Slice(1, 2))
        await warm_index(settings, index, Slice(2, 2))
    again = await warm_index(settings, index)
    assert (again.embedded, again.cached, again.passages) == (0, 1, 2)


async def test_a_second_run_embeds_only_what_changed(settings, make_index, cluster):
    index = make_index(DOCS)
    await warm_index(settings, index)
    cluster.index(index=index, id="7", body={"text": "a new way to fix a tap"}, refresh=True)
    again = await warm_index(settings, index)
    assert (again.embedded, again.cached) == (1, 39)


async def test_slices_cover_each_document_once(settings, index):
    parts = [await warm_index(settings, index, Slice(number, 4)) for number in (1, 2, 3, 4)]
    assert sum(part.embedded for part in parts) == 40
    assert sum(part.documents for part in parts) == 41


async def test_a_calibration_on_real_queries_is_kept(settings, index):
    path = Profiles(settings).save(index, Calibration(1, [{"top_score": 2.0}], False, True))
    before = path.read_bytes()
    assert not (await warm_index(settings, index)).calibrated
    assert path.read_bytes() == before


async def test_two_commands_do_not_write_one_snapshot(settings, index):
    folder = Profiles(settings).snapshot_folder(index)
    with publishing(folder), pytest.raises(QdError, match="Another `qd warm`"):
        await warm_index(settings, index)


async def test_a_broken_run_resumes(settings, index, monkeypatch):
    embed, made = Embedder.documents, []

    def fail_late(self, texts):
        made.extend(texts)
        if len(made) > 30:
            raise RuntimeError("stop")
        return embed(self, texts)

    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(Embedder, "documents", fail_late)
        patch.setattr(building, "_BATCH", 10)
        await warm_index(settings, index, threads=1)
    assert not [*Profiles(settings).snapshot_folder(index).iterdir()]
    assert (await warm_index(settings, index)).embedded in (10, 11, 20, 21)


async def test_the_pipeline_finds_every_vector(settings, sample_index, sample_state, monkeypatch):
    settings = replace(settings, state=str(sample_state)).naming(sample_index)
    request = search_request(sample_index, {"query": {"match": {"text": "what does a jaguar eat"}}})
    async with open_pipeline(settings, offline=True) as pipeline:
        monkeypatch.delattr(Embedder, "documents")
        answer = await pipeline.answer(request, "reformulation")
    assert answer.decisions[0].route == ("reformulation",)


async def test_an_index_that_does_not_fit_is_refused(upstream, make_index):
    index = make_index({str(n): {"text": "some words in here"} for n in range(2500)})
    settings = Settings(upstream=UpstreamSettings((upstream,)), cache=CacheSettings(vectors_mb=1))
    with pytest.raises(QdError, match=r"Raise cache\.vectors_mb"):
        await warm_index(settings, index)


@pytest.mark.parametrize("name", ["qd-test-absent", "qd-test-absent-*"])
async def test_a_missing_index_is_named(settings, name):
    with pytest.raises(QdError, match="qd-test-absent"):
        await warm_index(settings, name)


@pytest.mark.parametrize("text", ["0/4", "5/4", "2", "a/b"])
def test_a_wrong_slice_is_refused(text):
    with pytest.raises(QdError, match="counted from 1"):
        Slice.parse(text)
